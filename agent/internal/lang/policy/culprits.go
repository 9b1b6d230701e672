package policy

import (
	"slices"

	"homeostat/agent/internal/rule"
	"homeostat/internal/exchange/feed"
)

// RulesAgainst is Rules with these culprits defined. Each has one value, but for processes, which are a list.
func (s *Scope) RulesAgainst(item *Item, culprits map[rule.CulpritVariable][]string) ([]rule.Rule, []rule.Problem) {
	s.culprit = func(name rule.CulpritVariable) []string { return culprits[name] }
	s.culpritSeparator = s.separatorAt(item.moment)
	defer func() { s.culprit = nil }()
	return s.Rules(item)
}

// testingCulprits defines them until done is called. Only tests such as IsDefined see them that early, since a value
// that was made from one could no longer be told from any other, and would escape the protections.
func (s *Scope) testingCulprits() (done func()) {
	before := s.culprit
	if s.env.Culprit != nil && before == nil {
		s.culprit = func(name rule.CulpritVariable) []string { return s.env.Culprit(name, s.List("NeverBlame")) }
		s.culpritSeparator = s.separatorAt(s.moment)
	}
	return func() { s.culprit = before }
}

func (s *Scope) culpritText(name rule.CulpritVariable) (t text, defined bool) {
	if s.survey != nil {
		return textOf("$("+string(name)+")", pending), true
	} else if s.culprit == nil {
		return nil, false
	}
	for i, member := range s.culprit(name) {
		if i > 0 {
			t = append(t, piece{text: s.culpritSeparator, origin: divider, listed: true})
		}
		t = append(t, piece{text: member, origin: data})
	}
	return t, t != nil
}

// checkCulprits notes those that a rule names, and warns of any that this host's daemon could never give.
func (s *Scope) checkCulprits(r rule.Rule) {
	for _, name := range r.Culprits() {
		if !slices.Contains(s.source.culprits, name) {
			s.source.culprits = append(s.source.culprits, name)
		}
		if name.Observable() != feed.WholeHost {
			s.checkObservable(rule.Value{Place: r.Place, Text: name.Observable()})
		}
	}
}

// Culprits returns those that the policy's rules name. Check finds them.
func (s *Source) Culprits() []rule.CulpritVariable {
	names := slices.Clone(s.culprits)
	for _, method := range s.methods {
		names = append(names, method.Culprits()...)
	}
	return names
}
