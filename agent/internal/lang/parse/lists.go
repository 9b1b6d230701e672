package parse

import (
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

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
