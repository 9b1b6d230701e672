package parse

import (
	"slices"
	"strings"
)

func (p *parser) editBlock(open token) Item {
	header := p.header(open)
	path, ok := p.openBlock(open, "path")
	if !ok {
		return nil
	}
	block := &EditBlock{header, path, p.edits(nil)}
	p.closeBlock(open)
	return block
}

// edits takes commands up to the end of the block, or up to one of awaited, which are the words
// that end the enclosing groups and loops.
func (p *parser) edits(awaited []string) []Edit {
	var edits []Edit
	for t := p.peek(); !p.endsBlock(t) && !slices.Contains(awaited, p.command(t)); t = p.peek() {
		if t.kind == kindGuard {
			p.takeGuard(t)
			continue
		}
		edit, ok := p.edit(t)
		if !ok {
			p.skipInBlock(t)
		}
		if closer := closerOf(edit.Command); closer != "" {
			edit.Body = p.editBody(t, closer, awaited)
		}
		edits = append(edits, edit)
	}
	return edits
}

func closerOf(command string) string {
	switch {
	case strings.HasPrefix(command, "BeginGroup"):
		return "EndGroup"
	case command == "ForEachLineIn":
		return "EndLoop"
	}
	return ""
}

func (p *parser) editBody(opener token, closer string, awaited []string) []Edit {
	if len(awaited) == MaxDepth {
		p.failNesting(opener.start)
		return nil
	}
	body := p.edits(append(awaited, closer))
	if t := p.peek(); p.command(t) == closer {
		p.offset = t.start + len(closer)
	} else {
		p.fail(opener.start, p.command(opener)+" has no "+closer, "add "+closer+" after the last command that it governs")
	}
	return body
}

// command returns the name with which t starts. A quote or "}" may follow it without a space.
func (p *parser) command(t token) string {
	if end := p.nameEnd(t.start); t.kind == kindWord && p.at(end, quotes+"}#") {
		return p.text[t.start:end]
	}
	return t.text
}

// edit takes one command with its arguments. After a slip in its name, Command is the one probably meant.
func (p *parser) edit(t token) (Edit, bool) {
	edit := Edit{Header: p.header(t), Command: p.command(t)}
	name := edit.Command
	switch {
	case t.kind == kindString:
		p.fail(t.start, "expected an edit command, but found a string", `give each command one argument at most, and write \ before a quote inside it`)
	case strings.HasPrefix(name, "validate="): // As the other sections write it.
		edit.Command, edit.Arguments = "Validate", []Text{p.option(t, "validate").Value}
		return edit, true
	case name == "EndGroup":
		p.fail(t.start, "EndGroup ends no group", "remove it, or add a BeginGroupIf... command before it")
	case name == "EndLoop":
		p.fail(t.start, "EndLoop ends no loop", "remove it, or add ForEachLineIn before it")
	case name == "With":
		p.fail(t.start, "With follows no ReplaceAll or ReplaceFirst", `write ReplaceAll "pattern" With "text"`)
	case editsWithArgument.has(name):
		ok := p.editArguments(t, &edit)
		return edit, ok
	case editCommands.has(name):
		p.offset = t.start + len(name)
		if next := p.peek(); next.kind == kindString {
			if edit.Arguments = []Text{p.takeText(next)}; editsWithoutArgument.has(name) {
				p.fail(next.start, name+" takes no argument", "remove the string")
			}
		}
		return edit, true
	default:
		p.slip(t.start, "unknown edit command "+quote(name), guess(name, editCommands, "use a command such as AppendIfNoSuchLine, and quote its argument"))
		edit.Command = near(name, editCommands)
	}
	return edit, false
}

func (p *parser) editArguments(t token, edit *Edit) bool {
	first, ok := p.argument(t)
	edit.Arguments = []Text{first}
	if !ok || edit.Command != "ReplaceAll" && edit.Command != "ReplaceFirst" {
		return ok
	}
	with := p.peek()
	if p.command(with) != "With" {
		p.expected(t, with, "With", "write "+edit.Command+` "pattern" With "text"`)
		return false
	}
	second, ok := p.argument(with)
	edit.Arguments = append(edit.Arguments, second)
	return ok
}
