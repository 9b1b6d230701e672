// Package parse turns a policy in cfengine 2's language into a syntax tree.
//
// It judges form alone. The values of options, the arguments of functions, and whether a class,
// variable or file exists are not its concern.
package parse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

// Limits on one file.
const (
	// MaxSize is in bytes of UTF-8.
	MaxSize = 4 << 20
	// MaxDepth bounds the nesting of variables, of calls, and of groups and loops of edits.
	MaxDepth = 32
	// MaxErrors is how many mistakes are reported before parsing stops.
	MaxErrors = 100
)

type parser struct {
	scanner
	table rule.Table
	// section is the one being read, and known are its options.
	section *rule.Section
	known   names
	guard   *Guard
	// tolerant is true in Tolerant. slips counts the mistakes that leave no doubt where their item ends.
	tolerant bool
	slips    int
}

// Parse reads text that plaintext has decoded. It returns either the policy or its mistakes, in
// the order of the text, so that nothing can act on part of a broken policy.
func Parse(text string, table rule.Table) (*Policy, []Diagnostic) { return parse(text, table, false) }

// Tolerant is Parse, except that a guarded item whose only mistakes are misspelt options or edit commands becomes
// a *Malformed. Whether that matters depends on the guard.
func Tolerant(text string, table rule.Table) (*Policy, []Diagnostic) {
	if policy, _ := parse(text, table, true); policy != nil {
		return policy, nil
	}
	return Parse(text, table)
}

func parse(text string, table rule.Table, tolerant bool) (*Policy, []Diagnostic) {
	if len(text) > MaxSize {
		return nil, []Diagnostic{{Pos: Pos{1, 1}, Problem: fmt.Sprintf("the policy is over the limit of %d bytes", MaxSize), Remedy: "split it, and use import:"}}
	}
	p := parser{scanner: newScanner(text), table: table, tolerant: tolerant}
	if zero := strings.IndexByte(text, 0); zero >= 0 {
		p.fail(zero, "this is not text: it holds a zero byte", "name a policy file, saved as UTF-8 or UTF-16")
		return nil, p.diagnostics
	}
	policy := p.policy()
	if len(p.diagnostics) == 0 {
		return policy, nil
	}
	slices.SortFunc(p.diagnostics[:min(len(p.diagnostics), MaxErrors)], func(a, b Diagnostic) int {
		return cmp.Or(a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column)
	})
	return nil, p.diagnostics
}

func (p *parser) policy() *Policy {
	var policy Policy
	for t := p.peek(); t.kind != kindEnd; t = p.peek() {
		if t.kind == kindSection {
			policy.Sections = append(policy.Sections, p.takeSection(t))
			continue
		}
		remedy := "start with a heading such as control: or files:"
		if t.text == "bundle" || t.text == "body" {
			remedy = "this looks like CFEngine 3; policies are in the language of cfengine 2"
		}
		p.fail(t.start, "expected a section, but found "+t.String(), remedy)
		p.skipSection()
	}
	return &policy
}

func (p *parser) takeSection(heading token) Section {
	p.offset = heading.end
	written := strings.TrimSuffix(heading.text, ":")
	meant := p.table.Find(written)
	if meant == nil {
		headings := names(strings.Join(p.table.Headings(), " "))
		p.fail(heading.start, "unknown section "+quote(written), guess(written, headings, "if this is a class, end it with two colons"))
		if meant = p.table.Find(near(written, headings)); meant == nil {
			p.skipSection()
			return Section{}
		}
	}
	p.section, p.known, p.guard = meant, names(meant.AllOptions()), nil
	p.addresses = meant.Is(rule.Access, rule.Addresses)

	section := Section{Pos: p.pos(heading.start), Section: meant}
	for t := p.peek(); t.kind != kindEnd && t.kind != kindSection; t = p.peek() {
		if t.kind == kindGuard {
			p.takeGuard(t)
		} else if item := p.itemOrMalformed(t); item != nil {
			section.Items = append(section.Items, item)
		} else {
			p.skipItem(t)
		}
	}
	return section
}

func (p *parser) itemOrMalformed(t token) Item {
	mistakes, slips := len(p.diagnostics), p.slips
	item := p.item(t)
	own := p.diagnostics[mistakes:]
	if !p.tolerant || p.gaveUp || item == nil || item.Head().Guard == nil || len(own) == 0 || len(own) != p.slips-slips {
		return item
	}
	p.diagnostics = p.diagnostics[:mistakes]
	return &Malformed{item.Head(), slices.Clone(own)}
}

// slip is fail for a misspelt name within an item.
func (p *parser) slip(offset int, problem, remedy string) {
	p.slips++
	p.fail(offset, problem, remedy)
}

// item takes the item that t starts. It returns nil after a mistake that hides where the item ends.
func (p *parser) item(t token) Item {
	switch {
	case p.section.Is(rule.EditBlocks):
		return p.editBlock(t)
	case p.hasBlocks():
		return p.definition(t)
	}
	if !t.isText() {
		p.fail(t.start, fmt.Sprintf("unexpected %s in %s", t, p.section), "braces belong in editfiles, filters, formats, strategies and acl")
		return nil
	}
	if p.section.Is(rule.Variables, rule.Classes) {
		return p.assignment(t)
	}
	if p.known != "" && p.isOption(t) {
		p.fail(t.start, "this option belongs to no item", "put it after a path or name, with no guard in between")
		return nil
	}
	switch p.section.Syntax {
	case rule.Links:
		return p.link(t)
	case rule.Processes:
		return p.process(t)
	case rule.Messages, rule.Calls:
		return p.invocation(t)
	case rule.Access:
		return p.access(t)
	case rule.Mounts:
		return p.mount(t)
	}
	return p.rule(t)
}

func (p *parser) header(t token) Header { return Header{p.pos(t.start), p.guard} }

// expected reports that t is not what should come next. If t is on a later line, the mistake is
// shown at owner, which lacks something.
func (p *parser) expected(owner, t token, what, remedy string) {
	if t.kind == kindEnd || p.startsLine(t.start) {
		p.fail(owner.start, fmt.Sprintf("expected %s after %s", what, owner), remedy)
	} else {
		p.fail(t.start, fmt.Sprintf("expected %s, but found %s", what, t), remedy)
	}
}

func (p *parser) skip(t token) {
	if p.offset = t.end; t.kind == kindString {
		p.offset = max(t.end, p.stringEnd(t.start))
	}
}

// skipItem moves past the broken item that began with first, to a line that may start another.
func (p *parser) skipItem(first token) {
	inBlock := first.kind == kindOpenBrace
	for t := p.peek(); t.kind != kindEnd; t = p.peek() {
		if t.start > first.start {
			nextItem := t.kind == kindGuard || t.kind == kindSection || p.startsLine(t.start) && (!p.isOption(t) || p.known == "")
			if t.kind == kindOpenBrace || p.isHeading(t) || nextItem && !inBlock && !p.hasBlocks() {
				return
			}
		}
		if p.skip(t); t.kind == kindCloseBrace {
			return
		}
	}
}

func (p *parser) skipSection() {
	for t := p.peek(); t.kind != kindEnd && !p.isHeading(t); t = p.peek() {
		p.skip(t)
	}
}

// isHeading tells a section that exists from other words that end in a colon.
func (p *parser) isHeading(t token) bool {
	return t.kind == kindSection && p.table.Find(strings.TrimSuffix(t.text, ":")) != nil
}

func (p *parser) hasBlocks() bool {
	return p.section.Is(rule.EditBlocks, rule.Filters, rule.Formats, rule.Strategies, rule.ACLs)
}
