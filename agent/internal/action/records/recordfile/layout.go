package recordfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const blanks = " \t"

// layout is how fields stand on a line.
type layout struct {
	template string
	fields   []field
	// prefix and suffix stand around the fields, and may be empty.
	prefix, suffix string
	// orEquals lets "=" stand for the blanks between two fields.
	orEquals bool
}

type field struct {
	name     string
	kind     kind
	optional bool
	// separator stands before the field, and is empty if blanks do.
	separator string
}

// Span is the bytes of a line from Start up to End.
type Span struct{ Start, End int }

// parseLayout reads a template such as "<name> <port:port>/<protocol> <aliases:words?>".
func parseLayout(template string) (layout, error) {
	l, rest := layout{template: template}, template
	for strings.Contains(rest, "<") {
		before, after, _ := strings.Cut(rest, "<")
		inside, after, closed := strings.Cut(after, ">")
		if !closed {
			return l, errors.New("a < in the Record is never closed")
		}
		if err := l.add(before, inside); err != nil {
			return l, err
		}
		rest = after
	}
	if len(l.fields) == 0 || l.fields[0].optional {
		return l, errors.New("the Record needs at least one required field, such as <name>")
	}
	l.prefix, l.suffix = l.fields[0].separator, strings.Trim(rest, blanks)
	return l, nil
}

func (l *layout) add(before, inside string) error {
	inside, optional := strings.CutSuffix(inside, "?")
	name, kindName, _ := strings.Cut(inside, ":")
	kind, err := parseKind(cmp.Or(kindName, "word"))
	switch last := len(l.fields) - 1; {
	case err != nil:
		return err
	case !isWord(name) || slices.ContainsFunc(l.fields, func(f field) bool { return f.name == name }):
		return fmt.Errorf("the field <%s> needs a name of its own, in one word", inside)
	case last >= 0 && before == "":
		return fmt.Errorf("nothing separates the fields %s and %s", l.fields[last].name, name)
	case last >= 0 && l.fields[last].optional && !optional:
		return fmt.Errorf("the field %s follows an optional one, so it must be optional too", name)
	}
	l.fields = append(l.fields, field{name, kind, optional, strings.Trim(before, blanks)})
	return nil
}

// cut finds the fields of a line without its comment. It returns nil if the line is laid out otherwise.
func (l *layout) cut(line string) []Span {
	line, ok := strings.CutSuffix(strings.TrimRight(line, blanks), l.suffix)
	line = strings.TrimRight(line, blanks)
	at := skipBlanks(line, 0)
	if l.prefix != "" {
		ok = ok && indexApart(line[at:], l.prefix) == 0
		at = skipBlanks(line, min(len(line), at+len(l.prefix)))
	}
	if !ok {
		return nil
	}
	spans := make([]Span, 0, len(l.fields))
	for _, next := range l.fields[1:] {
		end, after := l.separate(line, at, next.separator)
		if end < 0 && !next.optional {
			return nil
		} else if end < 0 {
			break
		}
		spans, at = append(spans, Span{at, end}), after
	}
	return append(spans, Span{at, len(line)})
}

// separate returns the end of the field that starts at start, or -1, and the start of the next.
func (l *layout) separate(line string, start int, separator string) (end, next int) {
	if separator != "" {
		n := indexApart(line[start:], separator)
		if n < 0 {
			return -1, 0
		}
		return start + len(strings.TrimRight(line[start:start+n], blanks)), skipBlanks(line, start+n+len(separator))
	}
	stops := blanks
	if l.orEquals {
		stops = blanks + "="
	}
	n := strings.IndexAny(line[start:], stops)
	if n < 0 {
		return -1, 0
	}
	if next = skipBlanks(line, start+n); l.orEquals && line[next] == '=' {
		next = skipBlanks(line, next+1)
	}
	if next == len(line) {
		return -1, 0
	}
	return start + n, next
}

// indexApart is strings.Index, except that a separator such as "via" is not found inside a word.
func indexApart(text, separator string) int {
	joined := func(i int) bool {
		return i > 0 && i < len(text) && unicode.IsLetter(rune(text[i-1])) && unicode.IsLetter(rune(text[i]))
	}
	for from := 0; ; from++ {
		n := strings.Index(text[from:], separator)
		if from += n; n < 0 {
			return -1
		} else if !joined(from) && !joined(from+len(separator)) {
			return from
		}
	}
}

func skipBlanks(line string, i int) int { return len(line) - len(strings.TrimLeft(line[i:], blanks)) }

// kind is the type of a field.
type kind struct {
	// wanted completes "it must be".
	wanted string
	fits   func(value string) bool
	// choices take the place of fits.
	choices []string
	// spaced is true if a value may hold blanks, and loose if their number means nothing.
	spaced, loose bool
}

func parseKind(name string) (kind, error) {
	anything := func(string) bool { return true }
	switch name {
	case "word":
		return kind{wanted: "one word", fits: isWord}, nil
	case "words":
		return kind{fits: anything, spaced: true, loose: true}, nil
	case "text":
		return kind{fits: anything, spaced: true}, nil
	case "int":
		return kind{wanted: "a whole number", fits: func(s string) bool { _, err := strconv.ParseInt(s, 10, 64); return err == nil }}, nil
	case "port":
		return between(1, 65535), nil
	case "address":
		return kind{wanted: "an IP address", fits: isAddress}, nil
	case "hostname":
		return kind{wanted: "a host name", fits: isHostName}, nil
	case "hostnames":
		return kind{wanted: "host names", spaced: true, loose: true, fits: func(s string) bool {
			return !slices.ContainsFunc(strings.Fields(s), func(name string) bool { return !isHostName(name) })
		}}, nil
	case "path":
		return kind{wanted: "an absolute path", fits: func(s string) bool { return strings.HasPrefix(s, "/") }}, nil
	}
	if choices := strings.Split(name, "|"); len(choices) > 1 {
		return kind{wanted: "one of " + strings.Join(choices, ", "), choices: choices}, nil
	}
	from, to, _ := strings.Cut(name, "..")
	low, badLow := strconv.ParseInt(from, 10, 64)
	high, badHigh := strconv.ParseInt(to, 10, 64)
	if badLow != nil || badHigh != nil || low > high {
		return kind{}, fmt.Errorf("%q is not one of the types word, words, text, int, port, address, hostname, hostnames and path, "+
			"a range such as 0..9, or a choice such as yes|no", name)
	}
	return between(low, high), nil
}

func between(low, high int64) kind {
	return kind{wanted: fmt.Sprintf("a number from %d to %d", low, high), fits: func(s string) bool {
		n, err := strconv.ParseInt(s, 10, 64)
		return err == nil && low <= n && n <= high
	}}
}

func (k kind) check(name, value string, ignoreCase bool) error {
	chosen := slices.ContainsFunc(k.choices, func(c string) bool { return c == value || ignoreCase && strings.EqualFold(c, value) })
	if chosen || k.fits != nil && k.fits(value) {
		return nil
	}
	return fmt.Errorf("%s must be %s, not %q", name, k.wanted, value)
}

func isWord(s string) bool { return s != "" && !strings.ContainsAny(s, blanks) }

func isAddress(s string) bool {
	_, err := netip.ParseAddr(s)
	return err == nil
}

func isHostName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	return s != "" && len(s) <= 253 && strings.Trim(s, allowed) == "" && !isAddress(s)
}
