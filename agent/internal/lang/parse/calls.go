package parse

import (
	"strings"

	"homeostat/agent/internal/rule"
)

// invocation takes an item of alerts or methods.
func (p *parser) invocation(t token) Item {
	known, remedy := names(""), "write Name(arguments) action=file"
	if p.section.Is(rule.Messages) {
		if t.kind == kindString || p.at(t.start, "$") {
			return p.rule(t)
		}
		known, remedy = alertFunctions, "put a message in quotes, or call a function such as ShowState(procs)"
	}
	if end := p.nameEnd(t.start); end == t.start || !p.at(p.skipBlank(end), "(") {
		p.fail(t.start, "unexpected "+t.String()+" in "+p.section.Name, p.strayRemedy(t, remedy))
		return nil
	}
	header := p.header(t)
	if call := p.call(t.start, known, 1); call != nil {
		return &Invocation{header, *call, p.options()}
	}
	return nil
}

// callName returns the name in "Name(" or "!Name(" at start, or "".
func (p *parser) callName(start int) string {
	if p.at(start, "!") {
		start++
	}
	if end := p.nameEnd(start); p.at(end, "(") {
		return p.text[start:end]
	}
	return ""
}

// isFunction ignores letter case, except that "a(" is too likely to be plain text.
func isFunction(name string) bool { return name != "a" && listFunctions.find(name) != "" }

// call takes a call of one of known, or of any name if known is empty. It is nil if it is not closed.
func (p *parser) call(start int, known names, depth int) *Call {
	if depth > MaxDepth {
		p.failNesting(start)
		return nil
	}
	call := &Call{Pos: p.pos(start), Negated: p.at(start, "!")}
	if call.Negated {
		start++
	}
	call.Name = p.text[start:p.nameEnd(start)]
	open := p.skipBlank(start + len(call.Name))
	if usual := known.find(call.Name); usual != "" {
		call.Name = usual
	} else if known != "" {
		p.fail(start, "unknown function "+quote(call.Name), guess(call.Name, known, "use one of "+strings.Join(known.list(), ", ")))
	}
	if p.offset = p.skipBlank(open + 1); p.at(p.offset, ")") {
		p.offset++
		return call
	}
	for {
		argument, ok := p.callArgument(depth)
		if !ok {
			return nil
		}
		call.Arguments = append(call.Arguments, argument)
		if p.offset = p.skipBlank(p.offset); !p.at(p.offset, ",)") {
			p.fail(open, "this call is never closed", "put commas between its arguments, and end it with )")
			return nil
		}
		if p.offset++; p.at(p.offset-1, ")") {
			return call
		}
	}
}

func (p *parser) callArgument(depth int) (Value, bool) {
	start := p.offset
	for p.at(start, spaces) {
		start++
	}
	if isFunction(p.callName(start)) {
		call := p.call(start, listFunctions, depth+1)
		return Value{Call: call}, call != nil
	}
	// A string with more after it on its line, as in `"/my dir/run" -v`, is part of a bare argument.
	if p.at(start, quotes) {
		end := p.stringEnd(start)
		if after := p.skipBlank(max(end, 0)); end < 0 || p.at(after, ",)") || p.startsLine(after) {
			return Value{Text: p.takeString(start)}, true
		}
	}
	bare := strings.TrimRight(p.text[start:p.bareArgumentEnd(start)], spaces)
	text := Text{Pos: p.pos(start), Value: bare}
	text.Parts, _ = p.variables(start, bare)
	p.offset = start + len(bare)
	return Value{Text: text}, true
}

// bareArgumentEnd finds the end of the line, or a comma or ")" outside quotes and inner parentheses.
func (p *parser) bareArgumentEnd(i int) int {
	for depth := 0; i < len(p.text); i++ {
		switch c := p.text[i]; {
		case c == '\n', depth == 0 && (c == ',' || c == ')'):
			return i
		case c == '\\' && p.at(i+1, quotes+",\\"):
			i++
		case c == '(':
			depth++
		case c == ')':
			depth--
		case p.at(i, quotes) && p.nameEnd(i-1) == i-1: // After a letter it is an apostrophe.
			if end := p.stringEnd(i); end > 0 && !strings.Contains(p.text[i:end], "\n") {
				i = end - 1
			}
		}
	}
	return i
}
