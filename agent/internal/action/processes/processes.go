// Package processes counts, signals and restarts the processes that match a pattern.
package processes

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

type action struct {
	name     string
	selector selector
	// mode is signal, warn or bymatch.
	mode string
	// signal is 0, and restart and expected are nil, if the rule gives none.
	signal   syscall.Signal
	restart  *shell.Command
	expected *bound
}

func (a action) Destroys() bool { return a.signal != 0 && a.mode != "warn" }

func (a action) Defines() []string { return a.selector.defines() }

// Plan's Branch says whether any process matched, before any repair.
func (a action) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	table, err := proctable.Read()
	if err != nil {
		return rule.ByChange, err
	}
	matches, ancestor := a.selector.choose(host, table, os.Getpid())
	host.Submit(a.step(matches, ancestor))
	if len(matches) > 0 {
		return rule.Yes, nil
	}
	return rule.No, nil
}

// step decides what to do. ancestor is the PID of the agent's ancestor that is the rule's very program, or 0.
func (a action) step(matches []row, ancestor int) plan.Step {
	step := plan.Step{Object: a.name}
	miscounted := a.expected != nil && !a.expected.admits(int64(len(matches)))
	signals := a.signal != 0 && len(matches) > 0 && (a.mode == "signal" || a.mode == "bymatch" && miscounted)
	bounces := signals && a.restart != nil && (a.signal == syscall.SIGTERM || a.signal == syscall.SIGKILL)
	missing := a.restart != nil && len(matches) == 0
	if ancestor != 0 && (bounces || missing) {
		// Ending the others would leave the service down, and a restart would be a second copy.
		reason := fmt.Sprintf("the agent was started by this very program (PID %d), so it cannot restart it", ancestor)
		if a.Destroys() && (a.mode == "signal" || miscounted) {
			return plan.Step{Object: a.name, Wrong: reason}
		}
		return plan.Step{Object: a.name, Skipped: reason}
	}
	if signals {
		change := plan.Signal{Signal: a.signal, Await: bounces}
		for _, match := range matches {
			change.Processes = append(change.Processes, match.ID)
		}
		step.Changes = append(step.Changes, change)
	}
	if bounces || missing && a.mode != "warn" {
		// If the command cannot run, nothing is signalled either.
		run, err := a.restart.Change()
		step.Changes, step.Err = append(step.Changes, run), err
	}
	step.Wrong = a.complaint(matches, miscounted, len(step.Changes) > 0)
	return step
}

// complaint says what is amiss and is not being repaired, or "".
func (a action) complaint(matches []row, miscounted, acting bool) string {
	// A rule that only restarts wants its process; any other is about processes that should not be there.
	wanted := a.restart != nil && (a.signal == 0 || len(matches) == 0)
	switch {
	case miscounted && (!acting || a.mode == "signal" && len(matches) > 0):
		return fmt.Sprintf("%s, and %s expected", count(matches), a.expected)
	case a.mode == "warn" && a.expected == nil && wanted == (len(matches) == 0):
		return count(matches)
	}
	return ""
}

// count names processes by PID alone, since arguments may hold secrets and reports are mailed.
func count(matches []row) string {
	const shown = 10
	switch len(matches) {
	case 0:
		return "no process matches"
	case 1:
		return fmt.Sprintf("1 process matches (PID %d)", matches[0].PID)
	}
	text := fmt.Sprintf("%d processes match (PID %d", len(matches), matches[0].PID)
	for _, match := range matches[1:min(len(matches), shown)] {
		text += fmt.Sprintf(", %d", match.PID)
	}
	if len(matches) > shown {
		text += ", ..."
	}
	return text + ")"
}
