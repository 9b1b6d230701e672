package policy

import (
	"slices"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
)

// Format returns a block of the formats section. Blocks of one name add up.
func (s *Scope) Format(name string) (rule.Filter, bool) { return s.block(sections.Formats, name) }

// Protecting returns the rules of records that have protect=, unless their guards are false now.
func (s *Scope) Protecting() []rule.Rule {
	if s.protecting == nil {
		s.protecting = []*Item{}
		for _, item := range s.items[sections.Records] {
			node, ok := item.node.(*parse.Rule)
			if ok && slices.ContainsFunc(node.Options, func(o parse.Option) bool { return o.Name == "protect" }) {
				s.protecting = append(s.protecting, item)
			}
		}
	}
	// Any rule may ask. The cost and the mistakes count when the protecting rule itself runs.
	defer func(work int, problems []rule.Problem) { s.work, s.problems = work, problems }(s.work, s.problems)
	var rules []rule.Rule
	for _, item := range s.protecting {
		if guard := s.Guard(item); guard.Holds || guard.Err != nil {
			rules = append(rules, s.expanderAt(item.in.file, item.moment).rules(item)...)
		}
	}
	return rules
}

// checkFormats reads each declared format as a rule would, so that one that is not used yet is checked too.
func (s *Scope) checkFormats() {
	for _, item := range s.items[sections.Formats] {
		block, ok := item.node.(*parse.Definition)
		if !ok {
			continue
		}
		x, when := s.enter(item)
		s.checkRule(item, rule.Rule{
			Section: sections.Records, Place: item.Place, Subject: rule.Value{Place: item.Place, Text: "/file"},
			Options: []rule.Option{{Name: "format", Value: x.value(block.Name)}, {Name: "retract", Value: rule.Value{Pending: true}}},
		}, when)
	}
}
