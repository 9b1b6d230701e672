package policy

import "homeostat/agent/internal/rule"

// Control returns Scope.List as far as it can be known without executing anything. Other values are Pending.
func Control(src *Source, env Env) func(name string) []rule.Value {
	s := newScope(src, env)
	s.survey = newSurvey()
	s.walk()
	return s.List
}
