package policy

import (
	"maps"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
)

// collectClasses notes what rules may set, before any rule's guard is judged.
func (s *Scope) collectClasses() {
	for _, items := range s.items {
		for _, item := range items {
			s.collect(item)
		}
	}
	s.source.ownClasses = maps.Clone(s.survey.later)
	for class := range s.survey.withoutFeed {
		s.source.ownClasses[class] = true
	}
}

func (s *Scope) collect(item *Item) {
	x := s.expanderAt(item.in.file, item.moment)
	var options []parse.Option
	switch node := item.node.(type) {
	case *parse.Rule:
		options = node.Options
	case *parse.Link:
		options = node.Options
	case *parse.Process:
		options = node.Options
	case *parse.EditBlock:
		x.collectEdits(node.Edits)
	case *parse.Definition:
		for _, entry := range node.Entries {
			if strings.HasSuffix(entry.Key, "DefineClasses") {
				x.allow("", entry.Value)
			}
		}
	case *parse.Invocation:
		options = node.Options
		x.collectCall(item.Section, node)
	}
	for _, option := range options {
		if option.Name == "define" || option.Name == "elsedefine" || option.Name == "failover" {
			x.allow("", option.Value)
		}
	}
}

func (x *expander) collectCall(section *rule.Section, node *parse.Invocation) {
	if node.Call.Name == "SetState" && len(node.Call.Arguments) > 0 {
		x.allow("", node.Call.Arguments[0].Text)
	}
	if section.Is(rule.Calls) {
		x.survey.families[node.Call.Name+"."] = true
		for _, option := range node.Options {
			if option.Name == "returnclasses" {
				x.allow(node.Call.Name+"_", option.Value)
			}
		}
	}
}

func (x *expander) collectEdits(edits []parse.Edit) {
	for _, edit := range edits {
		if strings.Contains(edit.Command, "DefineClasses") || edit.Command == "DefineInGroup" {
			x.allow("", edit.Arguments[0])
		}
		if edit.Command == "BeginGroupIfDefined" || edit.Command == "BeginGroupIfNotDefined" {
			x.mentionAll(x.value(edit.Arguments[0]))
		}
		x.collectEdits(edit.Body)
	}
}

// mentionAll notes the classes of an expression. If it is malformed, its compiler says so.
func (s *Scope) mentionAll(expression rule.Value) {
	if expr, err := parse.Expression(expression.Text); err == nil {
		for _, class := range expr.Classes() {
			s.survey.mention(class.Name, expression.Place)
		}
	}
}

func (x *expander) allow(prefix string, classes parse.Text) {
	for _, class := range x.classNames(x.members(classes)...) {
		x.survey.allow(prefix + class)
	}
}
