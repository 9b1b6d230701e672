package policy

import (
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

// Ignored returns the patterns of the ignore section.
func (s *Scope) Ignored() []string {
	defer func(before int) { s.work = before }(s.work) // Every rule may ask, and none is to pay.
	var patterns []string
	for _, item := range s.items[sections.Ignore] {
		x := s.expanderAt(item.in.file, item.moment)
		if node, ok := item.node.(*parse.Rule); ok && x.applies(node.Guard) {
			for _, pattern := range x.members(node.Subject) {
				patterns = append(patterns, pattern.Text)
			}
		}
	}
	return patterns
}
