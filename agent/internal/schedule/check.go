package schedule

import (
	"slices"

	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

// Check returns warnings about the scheduler's settings, and executes nothing. It has none if any
// of them is known only in a run, since they depend on one another.
func Check(src *policy.Source, env policy.Env, host string) []rule.Problem {
	list, pending := policy.Preview(src, env).List, false
	_, problems := readSettings(func(name string) []rule.Value {
		values := list(name)
		pending = pending || slices.ContainsFunc(values, func(v rule.Value) bool { return v.Pending })
		return values
	}, host)
	if pending {
		return nil
	}
	return problems
}
