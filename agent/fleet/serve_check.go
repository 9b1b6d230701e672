package fleet

import (
	"path/filepath"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/internal/state/statedir"
)

// hubPolicyName is the file that the shipped unit prefers.
const hubPolicyName = "hub.conf"

// isServerPolicy goes by a file's name or, if that is no usual one, by its sections.
func isServerPolicy(src *policy.Source) bool {
	switch filepath.Base(src.Path()) {
	case policy.ServerName, hubPolicyName:
		return true
	case policy.MainName, policy.UpdateName:
		return false
	}
	return src.OnlyShares()
}

// CheckServer is for agent.CheckOptions. It finds what Serve would refuse or warn of, in rules under every guard.
// It executes, writes and opens nothing.
func CheckServer(src *policy.Source, env policy.Env, dirs statedir.Dirs) (_ []rule.Problem, isServers bool) {
	if !isServerPolicy(src) {
		return nil, false
	}
	env.Serving = true
	s := &serving{checking: true, dirs: dirs, store: identity.Open(dirs), source: src, log: func(string) {}}
	if s.problems = policy.Check(src, env); policy.HasErrors(s.problems) {
		return s.problems, true
	}
	s.scope, s.server = policy.Preview(src, env), peer.NewServer(identity.Key{}, s.store)
	// All that can go wrong in these is among the problems.
	_, _ = s.address("", "")
	_ = s.assemble()
	_ = s.finishChecks()
	return s.problems, true
}
