package policy

import "homeostat/agent/internal/rule"

// checkServing stands for the checks of rules, in the policy of a server.
func (s *Scope) checkServing() {
	for section, items := range s.items {
		if section != "admit" && section != "deny" {
			s.fail(items[0].Place, "a server does not carry out "+section, "move the section to the agent's policy, cfagent.conf")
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
