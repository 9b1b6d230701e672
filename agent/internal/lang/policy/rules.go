package policy

import (
	"slices"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
)

// Rules returns an item's rules, one for each combination of the lists in it. An editfiles block
// has none if an earlier block for its file took its edits.
func (s *Scope) Rules(item *Item) ([]rule.Rule, []rule.Problem) {
	s.work = 0
	rules := s.expanderAt(item.in.file, item.moment).rules(item)
	return rules, s.takeProblems()
}

func (x *expander) rules(item *Item) []rule.Rule {
	var rules []rule.Rule
	add := func(r rule.Rule, options []parse.Option) {
		r.Section, r.Place, r.Options = item.Section, item.Place, x.options(item.Section, options)
		rules = append(rules, r)
	}
	switch node := item.node.(type) {
	case *parse.Rule:
		x.subjects(item.Section, node.Subject, node.Options, func(subject rule.Value) {
			add(rule.Rule{Subject: subject, Arguments: x.operands(node.Operands)}, node.Options)
		})
	case *parse.Link:
		lists := []parse.Text{node.Path}
		if node.Children {
			lists = append(lists, node.Target)
		}
		x.each(lists, func() {
			add(rule.Rule{Subject: x.value(node.Path), Target: x.value(node.Target), Children: node.Children, Force: node.Force}, node.Options)
		})
	case *parse.Process:
		r := rule.Rule{Subject: x.value(node.Pattern)}
		if node.Restart != nil {
			r.Restart = new(x.value(*node.Restart))
		}
		add(r, node.Options)
	case *parse.ProcessOptions:
		add(rule.Rule{Subject: rule.Value{Place: item.Place, Text: "SetOptionString"}, IsCall: true, Arguments: []rule.Value{x.value(node.Value)}}, nil)
	case *parse.Invocation:
		var lists []parse.Text
		if item.Section.Is(rule.Calls) {
			for _, argument := range node.Call.Arguments {
				lists = append(lists, argument.Text)
			}
		}
		x.each(append(lists, servers(node.Options)...), func() {
			add(rule.Rule{Subject: rule.Value{Place: item.Place, Text: node.Call.Name}, IsCall: true, Arguments: x.arguments(&node.Call)}, node.Options)
		})
	case *parse.EditBlock:
		if item.mergedInto == nil {
			x.subjects(item.Section, node.Path, nil, func(path rule.Value) { add(rule.Rule{Subject: path, Edits: x.mergedEdits(item)}, nil) })
		}
	}
	return rules
}

// subjects visits each path, command or name that a subject stands for.
func (x *expander) subjects(section *rule.Section, subject parse.Text, options []parse.Option, visit func(rule.Value)) {
	place := x.file.place(subject.Pos)
	if section.Is(rule.Messages) || subject.Parts == nil && !strings.Contains(subject.Value, x.separator) && collected(options) == nil {
		visit(x.value(subject))
		return
	}
	isPath := !section.Is(rule.Commands, rule.Names)
	x.each(append([]parse.Text{subject}, collected(options)...), func() {
		whole := x.text(subject)
		paths := whole.split(x.separator, written)
		if !isPath || slices.ContainsFunc(paths, func(t text) bool { return !strings.HasPrefix(t.value(place, x.separator).Text, "/") }) {
			paths = []text{whole}
		}
		for _, path := range paths {
			visit(path.recast(written, assigned).value(place, x.separator)) // So it loses the backslash of "\:" too.
		}
	})
}

func servers(options []parse.Option) []parse.Text {
	var texts []parse.Text
	for _, option := range options {
		if option.Name == "server" {
			texts = append(texts, option.Value)
		}
	}
	return texts
}

// collected returns a copy's server if its destination names that too. Each member of a list then has a
// copy of its own, where otherwise the list is one of stand-ins.
func collected(options []parse.Option) []parse.Text {
	return slices.DeleteFunc(servers(options), func(server parse.Text) bool {
		return !slices.ContainsFunc(options, func(o parse.Option) bool {
			return o.Name == "destination" && slices.ContainsFunc(o.Value.Parts, func(part parse.Part) bool {
				return part.Variable != nil && slices.ContainsFunc(server.Parts, func(p parse.Part) bool { return variableName(p) == variableName(part) })
			})
		})
	})
}

// variableName is empty for a part that is no variable.
func variableName(part parse.Part) (name string) {
	for _, inner := range part.Variable {
		name += inner.Literal
	}
	return name
}

// operands expands the peers of admit and deny, with one value for each member of a list.
func (x *expander) operands(texts []parse.Text) (values []rule.Value) {
	for _, t := range texts {
		x.each([]parse.Text{t}, func() { values = append(values, x.value(t)) })
	}
	return values
}

// options expands a rule's options. One that names files by pattern, or a copy's servers, is repeated for a list.
func (x *expander) options(section *rule.Section, options []parse.Option) []rule.Option {
	expanded := make([]rule.Option, 0, len(options))
	for _, option := range options {
		add := func() {
			expanded = append(expanded, rule.Option{Place: x.file.place(option.Pos), Name: option.Name, Value: x.value(option.Value)})
		}
		repeats := slices.Contains([]string{"pattern", "include", "exclude", "ignore", "filter"}, option.Name) && !section.Is(rule.Processes)
		if option.Value.Parts != nil && (repeats || section.Copies && option.Name == "server") {
			x.each([]parse.Text{option.Value}, add)
		} else {
			add()
		}
	}
	return expanded
}

// applies reports whether a guard holds. While checking, all do.
func (x *expander) applies(g *parse.Guard) bool { return x.soundGuard(g).now == yes || x.survey != nil }
