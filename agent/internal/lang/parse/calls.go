package parse

import (
	"slices"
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

func (p *parser) assignment(t token) Item {
	const remedy = "write name = ( value ), with spaces inside the parentheses"
	name, _, _ := strings.Cut(t.text, "=")
	if t.kind == kindString || name == "" || p.at(t.start, "()") {
		p.fail(t.start, "expected a name, but found "+t.String(), remedy)
		return nil
	}
	assignment := &Assignment{Header: p.header(t), Name: p.takeWord(t.start, t.start+len(name))}
	var open int
	for _, sign := range []string{"=", "("} {
		if open = p.skipBlank(p.offset); !p.at(open, sign) {
			p.expected(t, p.peek(), quote(sign), p.strayRemedy(t, remedy))
			return nil
		}
		p.offset = open + 1
	}
	for {
		next := p.peek()
		if p.at(next.start, ")") {
			p.offset++
			return assignment
		}
		if p.endsOpenList(next) {
			p.failOpenList(open, assignment.Values)
			return assignment
		}
		if end, ok := p.closesList(next); ok {
			assignment.Values = append(assignment.Values, Value{Text: p.takeWord(next.start, end)})
			p.offset++
			return assignment
		}
		value, ok := p.member(next)
		if !ok {
			return nil
		}
		assignment.Values = append(assignment.Values, value)
	}
}

// closesList finds the list's ")" at the end of a word, as in "x = (value)". Since a word may hold
// that character too, it must be unmatched and end its line, and no ")" may come next.
func (p *parser) closesList(t token) (int, bool) {
	word := p.text[t.start:p.wordEnd(t.start)]
	end := t.start + len(word)
	after := p.skipBlank(end)
	return end - 1, t.kind != kindString && !p.startsCall(t) && strings.HasSuffix(word, ")") && hasLoneCloser(word) &&
		(after == len(p.text) || p.startsLine(after) && !p.at(after, ")"))
}

func hasLoneCloser(word string) bool { return strings.Count(word, ")") > strings.Count(word, "(") }

// endsOpenList reports whether t starts what follows a list, which then lacks its ")".
func (p *parser) endsOpenList(t token) bool {
	if t.kind == kindEnd {
		return true
	}
	if t.kind == kindString || !p.startsLine(t.start) {
		return false
	}
	equals := p.skipBlank(p.until(t.start, spaces+"="))
	return t.kind == kindGuard || p.isHeading(t) || p.at(equals, "=") && p.at(p.skipBlank(equals+1), "(")
}

func (p *parser) failOpenList(open int, values []Value) {
	var last Text
	if len(values) > 0 {
		last = values[len(values)-1].Text
	}
	switch {
	case last.Quoted && p.failedAt(last.Pos): // An unclosed string took the ) with it.
	case slices.ContainsFunc(values, func(v Value) bool { return !v.Text.Quoted && hasLoneCloser(v.Text.Value) }):
		p.fail(open, "this list is never closed", "put a space before the ), since a word ends only at a space")
	default:
		p.fail(open, "this list is never closed", "end it with )")
	}
}

// member takes a call, a string, or any other run of characters up to a space.
func (p *parser) member(t token) (Value, bool) {
	if t.kind == kindString {
		return Value{Text: p.takeText(t)}, true
	}
	if p.startsCall(t) {
		call := p.call(t.start, listFunctions, 1)
		return Value{Call: call}, call != nil
	}
	return Value{Text: p.takeWord(t.start, p.wordEnd(t.start))}, true
}

// startsCall allows that in control a word with parentheses is an ordinary value, unless it names a
// function or nearly does.
func (p *parser) startsCall(t token) bool {
	name := p.callName(t.start)
	return name != "" && (p.section.Is(rule.Classes) || isFunction(name) || len(name) > 4 && near(name, listFunctions) != "")
}
