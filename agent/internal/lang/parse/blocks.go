package parse

import (
	"strings"

	"homeostat/agent/internal/rule"
)

// openBlock takes "{" and the path or name after it.
func (p *parser) openBlock(t token, what string) (Text, bool) {
	remedy := "write { " + what + " ... }"
	if t.kind != kindOpenBrace {
		p.fail(t.start, `expected "{", but found `+t.String(), p.strayRemedy(t, remedy))
		return Text{}, false
	}
	p.offset = t.end
	name := p.peek()
	if !name.isText() || p.section.Is(rule.EditBlocks) && editCommands.has(name.text) {
		p.expected(t, name, "a "+what, remedy)
		return Text{}, false
	}
	return p.takeText(name), true
}

// endsBlock reports whether t is a block's "}", or something that cannot be inside a block.
func (p *parser) endsBlock(t token) bool {
	return t.kind == kindCloseBrace || t.kind == kindOpenBrace || t.kind == kindEnd ||
		p.isHeading(t) && (!p.section.Is(rule.Strategies) || !p.at(p.skipBlank(t.end), quotes))
}

func (p *parser) closeBlock(open token) {
	if t := p.peek(); t.kind == kindCloseBrace {
		p.offset = t.end
	} else {
		p.fail(open.start, "this block is never closed", "end it with }")
	}
}

// skipInBlock moves past the rest of a broken line that began with first.
func (p *parser) skipInBlock(first token) {
	for t := p.peek(); t.kind != kindEnd && (t.start == first.start || !p.endsBlock(t) && !p.startsLine(t.start)); t = p.peek() {
		p.skip(t)
	}
}

// definition takes a filter, a strategy or an acl.
func (p *parser) definition(open token) Item {
	header := p.header(open)
	name, ok := p.openBlock(open, "name")
	if !ok {
		return nil
	}
	definition := &Definition{Header: header, Name: name}
	for t := p.peek(); !p.endsBlock(t); t = p.peek() {
		// A strategy's class may end in two colons, and its weight then tells it from a guard.
		if t.kind == kindGuard && !p.at(p.skipBlank(t.end), quotes) {
			p.takeGuard(t)
		} else if entry, ok := p.entry(t); ok {
			definition.Entries = append(definition.Entries, entry)
		} else {
			p.skipInBlock(t)
		}
	}
	p.closeBlock(open)
	return definition
}

func (p *parser) entry(t token) (Entry, bool) {
	colon := p.nameEnd(t.start)
	entry := Entry{Header: p.header(t), Key: p.text[t.start:colon]}
	remedy := `write name: "value"`
	if p.section.Is(rule.ACLs) {
		remedy = "write entries such as user:alice:rwx, without spaces"
	}
	if entry.Key == "" || !p.at(colon, ":") || p.section.Is(rule.ACLs) && colon+1 == t.end {
		p.fail(t.start, "unexpected "+t.String()+" in "+p.section.Name, remedy)
		return entry, false
	}
	switch p.section.Syntax {
	case rule.ACLs:
		entry.Value = p.takeWord(colon+1, t.end)
		return entry, true
	case rule.Formats:
		written := entry.Key
		if entry.Key = formatKeys.find(written); entry.Key == "" {
			p.fail(t.start, "a format has no "+quote(written), guess(written, formatKeys, "use one of "+strings.Join(formatKeys.list(), ", ")))
		}
	case rule.Filters:
		written := entry.Key
		if entry.Key = filterKeys.find(written); entry.Key == "" {
			p.fail(t.start, "unknown criterion "+quote(written), guess(written, filterKeys, "use one of "+strings.Join(filterKeys.list(), ", ")))
		}
	}
	if p.offset = colon + 1; p.at(p.offset, ":") {
		p.offset++
	}
	value := p.peek()
	if value.kind != kindString && (value.kind != kindWord || p.startsLine(value.start)) {
		p.expected(t, value, "a value", remedy)
		return entry, false
	}
	entry.Value = p.takeText(value)
	return entry, true
}
