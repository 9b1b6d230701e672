package policy

import (
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
)

// checkServing stands for the checks of rules, in the policy of a server.
func (s *Scope) checkServing() {
	for section, items := range s.items {
		if !section.Is(rule.Access) {
			s.fail(items[0].Place, "a server does not carry out "+section.Name, "move the section to the agent's policy, cfagent.conf")
			continue
		}
		for _, item := range items {
			s.enter(item)
		}
	}
	s.checkSpelling()
}

// Assigned returns where each variable of control was last given a value, by its name.
func (s *Scope) Assigned() map[string]rule.Place {
	places := map[string]rule.Place{}
	for name, v := range s.variables {
		if v.place.Line > 0 {
			places[name] = v.place
		}
	}
	return places
}

// OnlyShares reports whether the main file has admit or deny, and nothing for a run to do.
func (s *Source) OnlyShares() (shares bool) {
	for _, section := range s.main.tree.Sections {
		switch section.Section {
		case sections.Admit, sections.Deny:
			shares = true
		case sections.Control, sections.Classes, sections.Import:
		default:
			return false
		}
	}
	return shares
}

// Preview is Evaluate for a check. It executes nothing, so values may be Pending.
func Preview(src *Source, env Env) *Scope {
	s := newScope(src, env)
	s.survey = newSurvey()
	s.walk()
	s.takeProblems() // Check has told of them.
	return s
}

// RulesAnywhere is Rules for a scope from Preview, and an item whose guard need not hold on this host.
func (s *Scope) RulesAnywhere(item *Item) ([]rule.Rule, []rule.Problem) {
	x, _ := s.enter(item)
	s.takeProblems() // Check has told of the guard's.
	return x.rules(item), s.takeProblems()
}
