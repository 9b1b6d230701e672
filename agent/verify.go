package agent

import (
	"context"
	"time"

	"homeostat/agent/internal/analysis/verify"
	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/lang/policy"
	"homeostat/internal/state/statedir"
)

// VerifyOptions say which policy to try, and how hard.
type VerifyOptions struct {
	// Policy is a file, or a folder that holds cfagent.conf. Empty means the default folder.
	Policy string
	Dirs   statedir.Dirs
	// Defined classes are set from the start, and Negated ones can never be set.
	Defined, Negated []string
	// RunCommands runs shellcommands, scripts and validators, inside the view.
	RunCommands bool
	// MaxRuns is how many runs may make changes, at least 1. Orders is how many other orders to try.
	MaxRuns, Orders int
	Seed            uint64
	// Progress is told what is tried next.
	Progress func(message string)
}

// VerifyReport is what the trials showed. Its String method gives it as text.
type VerifyReport = verify.Report

// Verify tries a policy on throwaway views of the host, and fails where it cannot make them.
// It starts this program again as "PROGRAM VerifyInsideCommand ROLE", which must call VerifyInside.
func Verify(ctx context.Context, o VerifyOptions) (*VerifyReport, error) {
	path, _ := policy.Find(o.Policy)
	return verify.Verify(ctx, verify.Options{
		Setting: verify.Setting{
			Policy: path, Dirs: o.Dirs, Defined: o.Defined, Negated: o.Negated,
			Started: time.Now(), Seed: o.Seed, Commands: o.RunCommands,
		},
		MaxRuns: o.MaxRuns, Orders: o.Orders, Progress: o.Progress,
	})
}

// VerifyInsideCommand is the subcommand by which Verify starts this program.
const VerifyInsideCommand = verify.InsideCommand

// VerifyInside does Verify's work inside a view. Anywhere else it refuses.
func VerifyInside(ctx context.Context, role string) error {
	return verify.Serve(ctx, role, func(s verify.Setting, warn func(string)) engine.World {
		around := engine.Surroundings{Dirs: s.Dirs, Policy: s.Policy, Defined: s.Defined, Negated: s.Negated, Started: s.Started, Seed: s.Seed, Warn: warn}
		return around.Observe(time.Now())
	})
}
