package scrape

import (
	"bytes"
	"slices"
	"strings"
)

const blanks = " \t"

// parts end the names of the samples of a histogram or a summary.
var parts = []string{"_bucket", "_sum", "_count"}

// line is one of the text format or of OpenMetrics. The parser knows only the first, and is stricter than
// Prometheus's server, so it is given only what it takes.
type line struct {
	// keyword is TYPE or HELP, or empty for a sample. Any other comment has no name either.
	keyword string
	name    []byte
	// head is the name as written, with a sample's labels. tail is a type, a text, or a value without its time and exemplar.
	head, tail []byte
}

func splitLine(text []byte) (l line) {
	text, isComment := bytes.CutPrefix(bytes.TrimSpace(text), []byte("#"))
	if isComment {
		word, rest := firstWord(bytes.TrimLeft(text, blanks))
		if text = rest; string(word) == "TYPE" {
			l.keyword = "TYPE"
		} else if string(word) == "HELP" {
			l.keyword = "HELP"
		} else {
			return l
		}
	}
	if l.head, l.tail = firstWord(text); !isComment && bytes.HasPrefix(l.tail, []byte("{")) {
		labels, rest := firstWord(l.tail)
		l.head, l.tail = text[:len(text)-len(l.tail)+len(labels)], rest
	}
	if l.keyword != "HELP" {
		l.tail, _ = firstWord(l.tail)
	}
	// A name with other characters than the classic ones is quoted, and in a sample stands within the braces.
	if quoted, ok := bytes.CutPrefix(bytes.TrimLeft(l.head, "{"+blanks), []byte(`"`)); ok {
		l.name, _, _ = bytes.Cut(quoted, []byte(`"`))
	} else if l.name = bytes.TrimLeft(l.head, "{"); bytes.ContainsRune(l.name, '{') {
		l.name = bytes.TrimRight(l.name[:bytes.IndexByte(l.name, '{')], blanks)
	}
	return l
}

// firstWord ends at a closing brace, or at a blank that is not within quotes or braces.
func firstWord(text []byte) (word, rest []byte) {
	quoted, braced := false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{':
			braced = true
		case c == '}':
			return text[:i+1], bytes.TrimLeft(text[i+1:], blanks)
		case !braced && (c == ' ' || c == '\t'):
			return text[:i], bytes.TrimLeft(text[i:], blanks)
		}
	}
	return text, nil
}

// helpEscapes leaves only those that the parser knows.
var helpEscapes = strings.NewReplacer(`\\`, `\\`, `\n`, " ", `\"`, `"`, `\`, `\\`)

func (l line) appendTo(text []byte) []byte {
	if l.keyword != "" {
		text = append(append(append(text, "# "...), l.keyword...), ' ')
	}
	if text = append(append(text, l.head...), ' '); l.keyword == "HELP" {
		return append(append(text, helpEscapes.Replace(string(l.tail))...), '\n')
	}
	return append(append(text, l.tail...), '\n')
}

// declarations are what the parser has been told of each metric.
type declarations map[string]declaration

type declaration struct{ hasHelp, hasType, hasParts bool }

// admit is false for a TYPE or HELP line that comes again or too late, as from a server that joins several
// registries. It is for the types of OpenMetrics alone too, whose samples are then untyped.
func (d declarations) admit(l line) bool {
	known := d[string(l.name)]
	if l.keyword == "" {
		if !known.hasType {
			known.hasType = true
			d[string(l.name)] = known
		}
		return true
	}
	for _, part := range parts {
		if whole, ok := bytes.CutSuffix(l.name, []byte(part)); ok && d[string(whole)].hasParts {
			return false
		}
	}
	switch kind := strings.ToLower(string(l.tail)); {
	case l.keyword == "HELP" && !known.hasHelp && len(l.tail) > 0:
		known.hasHelp = true
	case l.keyword == "TYPE" && !known.hasType && slices.Contains([]string{"counter", "gauge", "histogram", "summary"}, kind):
		known.hasType, known.hasParts = true, kind == "histogram" || kind == "summary"
	default:
		return false
	}
	d[string(l.name)] = known
	return true
}
