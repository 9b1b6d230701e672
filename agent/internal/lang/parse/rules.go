package parse

import (
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

// rule takes a subject and its options.
func (p *parser) rule(t token) Item {
	pathLike := t.kind == kindString || strings.ContainsAny(t.text, "/$") || t.text == "home"
	switch {
	case pathLike:
	case p.section.Is(rule.Paths):
		p.fail(t.start, "expected a path or an option, but found "+t.String(), p.strayRemedy(t, "start a path with /, and quote one that has spaces"))
		return nil
	case p.section.Is(rule.Commands):
		p.fail(t.start, "expected a command or an option, but found "+t.String(), p.strayRemedy(t, "put the whole command in quotes"))
		return nil
	}
	return &Rule{Header: p.header(t), Subject: p.takeText(t), Options: p.options()}
}

// strayRemedy explains a word that starts no item.
func (p *parser) strayRemedy(t token, otherwise string) string {
	switch {
	case p.known.has(t.text) || t.text == "dest":
		return "write " + t.text + "=value, without spaces"
	case slices.Contains(p.table.Headings(), t.text):
		return "end a heading with a colon, as in " + t.text + ":"
	}
	return otherwise
}

func (p *parser) link(t token) Item {
	const remedy = "write /link -> /target, with spaces around one of -> ->! +> +>!"
	link := &Link{Header: p.header(t), Path: p.takeText(t)}
	arrow := p.peek()
	sign := names("->! +>! -> +>").first(func(sign string) bool { return strings.HasPrefix(arrow.text, sign) })
	if sign == "" {
		p.expected(t, arrow, "an arrow", remedy)
		return nil
	}
	link.Children, link.Force = sign[0] == '+', strings.HasSuffix(sign, "!")
	p.offset = arrow.start + len(sign)
	target := p.peek()
	// A word that has an arrow after it is the start of the next link.
	if after := p.skipBlank(target.end); !target.isText() || p.isOption(target) || p.at(after, "-+") && p.at(after+1, ">") {
		p.expected(arrow, target, "a target", remedy)
		return nil
	}
	link.Target, link.Options = p.takeText(target), p.options()
	return link
}

func (p *parser) process(t token) Item {
	header := p.header(t)
	if p.isKeyword(t, "SetOptionString") {
		if value, ok := p.argument(t); ok {
			return &ProcessOptions{header, value}
		}
		return nil
	}
	if t.kind != kindString && !p.at(t.start, "$") {
		remedy := guess(t.text, "restart SetOptionString", "put the pattern in quotes")
		if t.text == "restart" {
			remedy = "put restart after the quoted pattern of the process"
		}
		p.fail(t.start, "expected a quoted pattern, but found "+t.String(), p.strayRemedy(t, remedy))
		return nil
	}
	process := &Process{Header: header, Pattern: p.takeText(t)}
	for {
		switch next := p.peek(); {
		case p.isKeyword(next, "restart"):
			if !p.restart(next, process) {
				return nil
			}
		case p.isOption(next):
			process.Options = append(process.Options, p.option(next, p.known))
		default:
			return process
		}
	}
}

func (p *parser) restart(t token, process *Process) bool {
	if p.isOption(t) {
		p.fail(t.start, "restart takes no =", `write restart "command"`)
		p.offset = p.lineEnd(t.start)
		return false
	}
	if process.Restart != nil {
		p.fail(t.start, "this process already has a restart command", "keep one, or repeat the pattern")
	}
	command, ok := p.argument(t)
	process.Restart = &command
	return ok
}

func (p *parser) isKeyword(t token, keyword string) bool {
	return t.kind == kindWord && strings.EqualFold(p.text[t.start:p.nameEnd(t.start)], keyword)
}

// argument takes the keyword that t starts, and the string after it. A bare word will do if
// nothing else is left on the line.
func (p *parser) argument(t token) (Text, bool) {
	p.offset = p.nameEnd(t.start)
	t.text = p.text[t.start:p.offset]
	next := p.peek()
	if next.kind == kindString {
		return p.takeText(next), true
	}
	if next.kind == kindWord && next.start > t.start+len(t.text) && !p.startsLine(next.start) {
		if after := p.skipBlank(next.end); after == len(p.text) || p.startsLine(after) || p.at(after, "}") {
			return p.takeText(next), true
		}
	}
	p.expected(t, next, "a quoted argument", "write "+t.text+` "text"`)
	return Text{}, false
}

// access takes a path and the hosts that may, or may not, have it.
func (p *parser) access(t token) Item {
	item := &Rule{Header: p.header(t), Subject: p.takeText(t)}
	if !strings.ContainsAny(item.Subject.Value, "/$") {
		p.fail(t.start, "expected a path, but found "+t.String(), "write the path first, and then the hosts")
		return nil
	}
	for {
		item.Options = append(item.Options, p.options()...)
		next := p.peek()
		if !next.isText() || p.startsPath(next, item) {
			break
		}
		item.Operands = append(item.Operands, p.takeText(next))
	}
	if len(item.Operands) == 0 && len(item.Options) == 0 {
		p.fail(t.start, "this path has no hosts", "name hosts or addresses after it")
	}
	return item
}

// startsPath tells the next path from another host of item. A lone variable could be either, so
// it is a path if it starts a line and is indented no further than the last.
func (p *parser) startsPath(t token, item *Rule) bool {
	first := t.start
	if t.kind == kindString {
		first++
	}
	if !p.at(first, "$") {
		return p.at(first, "/")
	}
	return strings.Contains(p.text[first:p.wordEnd(first)], "/") ||
		len(item.Operands) > 0 && p.startsLine(t.start) && p.pos(t.start).Column <= item.Pos.Column
}

// mount takes "host:/source /mount-point", and a mode or options.
func (p *parser) mount(t token) Item {
	item := &Rule{Header: p.header(t), Subject: p.takeText(t)}
	point := p.peek()
	if !point.isText() || p.isOption(point) {
		p.expected(t, point, "a mount point", "write host:/source /mount-point rw")
		return nil
	}
	item.Operands = []Text{p.takeText(point)}
	if mode := p.peek(); mode.kind == kindWord && !p.isOption(mode) && !strings.ContainsAny(mode.text, ":/") &&
		(!p.startsLine(mode.start) || !p.at(mode.start, "$")) {
		item.Operands = append(item.Operands, p.takeText(mode))
	}
	item.Options = p.options()
	return item
}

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
