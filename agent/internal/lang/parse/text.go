package parse

import "strings"

// takeText takes the word or string that t starts.
func (s *scanner) takeText(t token) Text {
	if t.kind == kindString {
		return s.takeString(t.start)
	}
	return s.takeWord(t.start, t.end)
}

func (s *scanner) takeWord(start, end int) Text {
	s.offset = end
	text := Text{Pos: s.pos(start), Value: s.text[start:end]}
	if i := strings.Index(text.Value, "\u00a0"); i >= 0 { // Text pasted from the web would hide an option in a path.
		s.fail(start+i, "this is a no-break space", "type an ordinary space, or quote a name that really holds one")
	}
	var unclosed int
	if text.Parts, unclosed = s.variables(start, text.Value); unclosed >= 0 {
		s.fail(start+unclosed, "this variable is never closed", "write $(name) or ${name}, without spaces")
	}
	return text
}

// takeString takes the string whose opening quote is at start. An unclosed variable in it is
// plain text, as it may be in a regular expression.
func (s *scanner) takeString(start int) Text {
	text := Text{Pos: s.pos(start), Quoted: true}
	end := s.stringEnd(start)
	// A string that lacks its closing quote runs into the opening quote of the next.
	if end < 0 || strings.Contains(s.text[start:end], "\n") && (s.nameEnd(end) > end || s.at(end, "/$^")) {
		s.fail(start, "this string is never closed", "end it with "+s.text[start:start+1]+", and write \\ before such a quote inside it")
		s.offset = s.lineEnd(start)
		return text
	}
	s.offset = end
	text.Value = unescape(s.text[start+1 : end-1])
	text.Parts, _ = s.variables(start, text.Value)
	return text
}

// stringEnd returns the offset after the closing quote, or -1.
func (s *scanner) stringEnd(start int) int {
	for i := start + 1; i < len(s.text); i++ {
		switch s.text[i] {
		case '\\':
			i++
		case s.text[start]:
			return i + 1
		}
	}
	return -1
}

func unescape(raw string) string {
	var value strings.Builder
	for i := 0; i < len(raw); i++ {
		if raw[i] == '\\' && i+1 < len(raw) && strings.IndexByte(quotes+"\\\n", raw[i+1]) >= 0 {
			if i++; raw[i] == '\n' {
				continue
			}
		}
		value.WriteByte(raw[i])
	}
	return value.String()
}

// openVariable is a "$(" or "${" that awaits its closing bracket.
type openVariable struct {
	// index is in the text, and part is where the opening stands among the parts so far.
	index, part int
	closer      byte
}

// variables cuts value, which stands at offset, into parts. It also returns the index of the first
// variable that is never closed, or -1.
func (s *scanner) variables(offset int, value string) (parts []Part, unclosed int) {
	if !strings.Contains(value, "$") {
		return nil, -1
	}
	var open []openVariable
	taken, found := 0, false
	takeLiteral := func(end int) {
		if end > taken {
			parts = append(parts, Part{Literal: value[taken:end]})
		}
		taken = end
	}
	for i := range len(value) {
		if closer := variableCloser(value[i:]); closer != 0 {
			if len(open) == MaxDepth {
				s.failNesting(offset)
				return nil, -1
			}
			takeLiteral(i)
			open = append(open, openVariable{i, len(parts), closer})
			takeLiteral(i + 2)
		} else if last := len(open) - 1; last >= 0 && value[i] == open[last].closer {
			takeLiteral(i)
			name := append([]Part{}, parts[open[last].part+1:]...)
			parts = append(parts[:open[last].part], Part{Variable: name, Braces: value[i] == '}'})
			open, taken, found = open[:last], i+1, true
		}
	}
	if takeLiteral(len(value)); !found {
		parts = nil
	}
	if len(open) > 0 {
		return parts, open[0].index
	}
	return parts, -1
}

// variableCloser returns the bracket that ends the variable with which text starts, or 0.
func variableCloser(text string) byte {
	switch {
	case strings.HasPrefix(text, "$("):
		return ')'
	case strings.HasPrefix(text, "${"):
		return '}'
	}
	return 0
}

// Variables cuts text that did not stand in a policy at its variables. It returns nil if there are
// none, or if they nest deeper than MaxDepth.
func Variables(text string) []Part {
	s := scanner{lineStarts: []int{0}}
	parts, _ := s.variables(0, text)
	return parts
}
