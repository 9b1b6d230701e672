package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
)

// linger is how long a background command that follows a repair is waited for, so that a quick one ends in its own run.
const linger = time.Second

const inBackground = "it goes on in the background, and a later run tells if it failed"

func (t *ruleRun) followsRepair() bool { return t.guard.ByTrigger || len(t.repairClasses()) > 0 }

func (t *ruleRun) statusPath() string {
	sum := sha256.Sum256([]byte(t.run.triggers.policy + "\x00" + t.member()))
	return filepath.Join(t.run.Applier.Dirs.Agent, fmt.Sprintf("background-%.12x", sum))
}

// keepStatus has a step's background command leave word of its end.
func (t *ruleRun) keepStatus(changes []plan.Change) {
	for i, change := range changes {
		if run, ok := change.(plan.Run); ok && run.Command.Background && t.run.Sandbox == nil {
			if run.Command.Status = t.statusPath(); t.followsRepair() {
				run.Command.Linger = linger
			}
			changes[i] = run
		}
	}
}

// settleBackground reports a failure of the command that the rule last left in the background. It returns true if the rule
// is only here for a trigger, and that command has seen to it or is still at it.
func (t *ruleRun) settleBackground(ctx context.Context) (settled bool) {
	r := t.run
	if r.Sandbox != nil || !t.rule.Section.Is(rule.Commands) {
		return false
	}
	result, err := command.ReadStatus(t.statusPath())
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if !result.Running && !r.Dry {
		_ = os.Remove(t.statusPath()) // At worst it is told again.
	}
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit status %d", result.ExitCode)
	}
	if err != nil {
		earlier := r.begin(t.rule, policy.Guard{})
		earlier.record.Name = t.name
		earlier.submit(ctx, plan.Step{Object: t.rule.Subject.Text, Err: fmt.Errorf("its last run in the background failed: %w", err)})
		earlier.end()
		if !errors.Is(err, command.ErrUnfinished) { // That may be its own doing, as with a reboot, so it is not repeated.
			return false
		}
	}
	unstarted := slices.ContainsFunc(t.pending(), func(trigger state.Trigger) bool { return !trigger.Started })
	settled = t.guard.ByTrigger && !unstarted && len(t.repairClasses()) == 0
	t.unfinished = settled && result.Running
	return settled
}
