package attribute

import (
	"strconv"
	"strings"
)

const allBits = 0o7777

// mode is a list of clauses, applied in order.
type mode []clause

type clause struct {
	clear, set uint32
	// search is chmod's X: set only on a folder, or on what someone may already execute.
	search uint32
}

// parseMode reads 644, +111, -022 and chmod's symbols, with commas between them.
func parseMode(text string) (mode, bool) {
	var m mode
	for part := range strings.SplitSeq(text, ",") {
		rest := strings.TrimLeft(part, "ugoa")
		who := bitsOf(part[:len(part)-len(rest)], "ugoa", 0o4700, 0o2070, 0o1007, allBits)
		if who == 0 {
			who = allBits
			if rest != "" && rest[0] >= '0' && rest[0] <= '7' {
				rest = "=" + rest
			}
		}
		for first := true; first || rest != ""; first = false {
			if rest == "" || strings.IndexAny(rest, "+-=") != 0 {
				return nil, false
			}
			end := len(rest)
			if i := strings.IndexAny(rest[1:], "+-="); i >= 0 {
				end = i + 1
			}
			c, ok := parseClause(who, rest[0], rest[1:end])
			if !ok {
				return nil, false
			}
			m, rest = append(m, c), rest[end:]
		}
	}
	return m, true
}

func parseClause(who uint32, operator byte, what string) (clause, bool) {
	var bits, search uint32
	if n, err := strconv.ParseUint(what, 8, 12); err == nil && who == allBits {
		bits = uint32(n)
	} else if strings.Trim(what, "rwxXst") == "" && (what != "" || operator == '=') {
		bits, search = who&bitsOf(what, "rwxst", 0o444, 0o222, 0o111, 0o6000, 0o1000), who&bitsOf(what, "X", 0o111)
	} else {
		return clause{}, false
	}
	switch operator {
	case '+':
		return clause{set: bits, search: search}, true
	case '-':
		return clause{clear: bits | search}, true
	}
	return clause{clear: who, set: bits, search: search}, true
}

func bitsOf(text, letters string, bits ...uint32) (sum uint32) {
	for i, letter := range letters {
		if strings.ContainsRune(text, letter) {
			sum |= bits[i]
		}
	}
	return sum
}

// apply gives a mode that a second application leaves alone. With readSearches, whoever is granted
// reading of a folder may also search it.
func (m mode) apply(bits uint32, folder, readSearches bool) uint32 {
	with := m.run(bits, true, folder && readSearches)
	if folder || bits&0o111 != 0 && with&0o111 != 0 {
		return with
	}
	// The other clauses may make the file executable, and then X counts in this run and not only the next.
	without := m.run(bits, false, false)
	if without&0o111 != 0 {
		return with
	}
	return without
}

func (m mode) run(bits uint32, search, readSearches bool) uint32 {
	for _, c := range m {
		bits = bits&^c.clear | c.set
		if search {
			bits |= c.search
		}
		if readSearches {
			bits |= c.set & 0o444 >> 2
		}
	}
	return bits
}
