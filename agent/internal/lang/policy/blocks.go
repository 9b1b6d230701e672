package policy

import (
	"fmt"
	"slices"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
)

// Filter returns a block of the filters section. Blocks of one name add up.
func (s *Scope) Filter(name string) (rule.Filter, bool) { return s.block(sections.Filters, name) }

func (s *Scope) block(section *rule.Section, name string) (rule.Filter, bool) {
	filter, found := rule.Filter{Name: name}, false
	for _, item := range s.items[section] {
		block, ok := item.node.(*parse.Definition)
		x := s.expanderAt(item.in.file, item.moment)
		if !ok || x.value(block.Name).Text != name || !x.applies(block.Guard) {
			continue
		}
		if s.survey != nil { // Each may be meant for other hosts, so they need not make sense together.
			filter.Entries, x.elsewhere = nil, true
		}
		filter.Place, found = item.Place, true
		for _, entry := range block.Entries {
			if x.applies(entry.Guard) {
				filter.Entries = append(filter.Entries, rule.Option{Place: x.file.place(entry.Pos), Name: entry.Key, Value: x.value(entry.Value)})
			}
		}
	}
	return filter, found
}

// Ignored returns the patterns of the ignore section, and an error if one of them could not be read.
func (s *Scope) Ignored() (patterns []string, err error) {
	defer func(before int) { s.work = before }(s.work) // Every rule may ask, and none is to pay.
	for _, item := range s.items[sections.Ignore] {
		x := s.expanderAt(item.in.file, item.moment)
		if node, ok := item.node.(*parse.Rule); ok && x.applies(node.Guard) {
			for _, pattern := range x.members(node.Subject) {
				patterns = append(patterns, pattern.Text)
				if unread := pattern.Unread(); unread != nil {
					err = fmt.Errorf("in the ignore section, %w; %s", unread, rule.UnreadRemedy)
				}
			}
		}
	}
	return patterns, err
}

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
