package agent

import (
	"path/filepath"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/internal/statedir"
)

// hubPolicyName is the file that the shipped unit prefers.
const hubPolicyName = "hub.conf"

// isServerPolicy goes by a file's name or, if that is no usual one, by its sections.
func isServerPolicy(src *policy.Source) bool {
	switch filepath.Base(src.Path()) {
	case serverPolicyName, hubPolicyName:
		return true
	case mainPolicyName, updatePolicyName:
		return false
	}
	return src.OnlyShares()
}

// checkServer finds what serve would refuse or warn of, in rules under every guard. It executes, writes and opens nothing.
func checkServer(src *policy.Source, env policy.Env, dirs statedir.Dirs) []rule.Problem {
	env.Serving = true
	s := &serving{checking: true, dirs: dirs, store: identity.Open(dirs), source: src, log: func(string) {}}
	if s.problems = policy.Check(src, env); policy.HasErrors(s.problems) {
		return s.problems
	}
	s.scope, s.server = policy.Foresee(src, env), peer.NewServer(identity.Key{}, s.store)
	// All that can go wrong in these is among the problems.
	_, _ = s.address("", "")
	_ = s.assemble()
	_ = s.verdict()
	return s.problems
}
