package parse

import (
	"errors"
	"strings"

	"homeostat/internal/class/classexpr"
)

// guardEnd finds the end of a guard that begins at start: words joined by operators, up to "::".
func (s *scanner) guardEnd(start int) (int, bool) {
	if start < s.noGuardBefore {
		return 0, false
	}
	for i := start; ; {
		end := s.until(i, spaces+quotes+"#/=")
		word := s.text[i:end]
		s.noGuardBefore = end
		if word == "" || s.isAddress(word) || s.addresses && s.at(end, "/") && s.at(end+1, digits) {
			return 0, false
		}
		if colons := strings.Index(word, "::"); colons >= 0 && (colons+2 == len(word) || word[colons+2] == '{') {
			s.noGuardBefore = start
			return i + colons + 2, true
		}
		// A word that starts with a dot is a folder, a hidden file or a domain.
		if i == start && s.at(i, ".") {
			return 0, false
		}
		i = s.skipBlank(end)
		if !s.at(end, spaces+"#") || !s.at(end-1, ".&|!(") && !s.at(i, ".&|)") && !s.loneColons(i) {
			return 0, false
		}
	}
}

func (s *scanner) loneColons(i int) bool {
	return strings.HasPrefix(s.text[i:], "::") && (i+2 == len(s.text) || s.at(i+2, spaces))
}

// isAddress recognises the addresses and prefixes that would pass for a heading or part of a guard.
func (s *scanner) isAddress(word string) bool {
	if !s.addresses {
		return false
	}
	if strings.Trim(word, digits+".") == "" || strings.Trim(word, digits+":") == "" {
		return true
	}
	return strings.Trim(word, digits+"abcdefABCDEF:") == "" && strings.Contains(strings.TrimRight(word, ":"), ":")
}

// takeGuard takes t, and makes it the guard of the items that follow.
func (p *parser) takeGuard(t token) {
	p.offset = t.end
	end := t.end - len("::")
	// The copy to be checked keeps every offset, with spaces for comments.
	spaced := []byte(strings.Repeat(" ", end-t.start))
	var compact strings.Builder
	for i := t.start; i < end; i = p.skipBlank(i) {
		word, _, _ := strings.Cut(p.text[i:min(end, p.wordEnd(i))], "#")
		copy(spaced[i-t.start:], word)
		compact.WriteString(word)
		i += len(word)
	}
	guard := &Guard{Text: Text{Pos: p.pos(t.start), Value: compact.String()}}
	guard.Text.Parts, _ = p.variables(t.start, guard.Text.Value)
	expr, err := Expression(maskVariables(spaced))
	if mistake, ok := errors.AsType[*classexpr.Error](err); ok {
		problem, remedy, found := strings.Cut(mistake.Problem, "; ")
		if !found {
			remedy = "join class names with . (and), | (or) and ! (not), as in linux.!(Hr02|Sunday)::"
		}
		p.fail(min(t.start+max(mistake.Column-1, 0), end), "in this guard: "+problem, remedy)
	}
	if guard.Text.Parts == nil {
		guard.Expr = expr
	}
	p.guard = guard
}

// maskVariables makes each variable a class name of the same length.
func maskVariables(text []byte) string {
	original := string(text)
	depth, start := 0, 0
	for i := range len(original) {
		switch {
		case variableCloser(original[i:]) != 0:
			if depth++; depth == 1 {
				start = i
			}
		case depth > 0 && (original[i] == ')' || original[i] == '}'):
			if depth--; depth == 0 {
				copy(text[start:], strings.Repeat("_", i+1-start))
			}
		}
	}
	return string(text)
}

// Expression parses a policy's class expression, where a hyphen in a host's name stands for the
// underscore in its class.
func Expression(text string) (*classexpr.Expr, error) {
	return classexpr.Parse(strings.ReplaceAll(text, "-", "_"))
}
