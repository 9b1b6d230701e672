package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"homeostat/agent/internal/action/services/undolog"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/state/statefile"
)

// change is one run of an assertion: packages, files, process, check.
type change struct {
	action
	host *rule.Host
	undo *undolog.Log
	// leaveAlone is true if a failing check is no sign that the process is gone.
	leaveAlone bool
}

func (a action) assert(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	j, err := undolog.Open(host.Dirs, host.FS, rule.ServiceName(a.unit), host.Dry)
	if errors.Is(err, statefile.ErrDamaged) {
		host.Submit(plan.Step{Object: a.unit, Message: err.Error() + ", so " + a.unit + " is restarted on the files that it has now"})
	} else if err != nil {
		return rule.Unknown, err
	}
	c := &change{action: a, host: host, undo: j}
	works, err := c.carryOut(ctx)
	if works || host.Dry && err == nil {
		return rule.ByChange, err
	}
	return rule.Unknown, err
}

// carryOut leaves the undo log as it is if it is cut short, for the next run to finish.
func (c *change) carryOut(ctx context.Context) (works bool, err error) {
	if err = c.install(ctx); err == nil {
		err = c.reachable(ctx)
	}
	if err != nil || ctx.Err() != nil {
		return false, err
	}
	var files rule.Progress
	if c.host.Parts != nil {
		if refusal := c.currentRefusal(ctx); refusal != nil {
			return false, c.keepOldFiles(ctx, *refusal)
		}
		files = c.host.Parts.Files(ctx, c.undo.Note)
	}
	if ctx.Err() != nil {
		return false, nil
	}
	if files.Failed != nil {
		return false, c.abandon(ctx, *files.Failed)
	}
	changed, verb := c.undo.Changed(), ""
	switch {
	case c.undo.RestartPending: // For a package, a reload would leave the old program running.
		verb = "restart"
	case changed || c.host.Dry && files.Changed:
		if verb, err = c.onChange, c.undo.RequireRestart(); err != nil {
			return false, err
		}
	}
	switch failure := c.bringUp(ctx, verb); {
	case errors.Is(failure, errUndecided) || c.host.Dry:
		return false, nil
	case failure == nil && changed:
		return true, c.undo.Accept()
	case changed:
		return false, c.rollBack(ctx, failure)
	case errors.As(failure, new(reportedError)) && c.undo.RestartPending: // The restart itself failed, so it is still pending.
		return false, nil
	default:
		return failure == nil, c.clearUndoLog()
	}
}

// install sees to the packages. The restart is recorded as pending before the package manager runs.
func (c *change) install(ctx context.Context) error {
	requireRestart := func([]plan.Change) error { return c.undo.RequireRestart() }
	heldBack, host := false, *c.host
	host.Submit = func(step plan.Step) plan.Result {
		if len(step.Changes) == 0 {
			return c.host.Submit(step)
		}
		step.Err = cmp.Or(step.Err, requireRestart(step.Changes))
		result := c.host.Submit(step)
		heldBack = heldBack || !result.Applied && result.Err == nil
		return result
	}
	for _, p := range c.packages {
		if branch, err := p.Plan(ctx, &host); err != nil {
			return err
		} else if !host.Dry && (heldBack || branch == rule.Unknown) {
			return fmt.Errorf("%s was left as it is, since a package of it was not installed", c.unit)
		}
	}
	if c.host.Parts != nil {
		if part := c.host.Parts.Packages(ctx, requireRestart).Failed; part != nil {
			return fmt.Errorf("%s was left as it is, since its part at %s failed", c.unit, part)
		}
	}
	return nil
}

// reachable keeps the files of a service from changing if it plainly could not be restarted.
// A unit that is not found may yet come from one of those files.
func (c *change) reachable(ctx context.Context) error {
	if c.probe.check != nil {
		if _, err := c.probe.check.Change(); err != nil {
			return err
		}
	}
	if c.restart != nil {
		_, err := c.restart.Change()
		return err
	}
	now, err := observe(ctx, c.host, c.unit)
	if err == nil && now.load == "masked" {
		_, err = now.needs("restart")
	}
	return err
}

// clearUndoLog writes nothing in the usual run, where nothing was under way.
func (c *change) clearUndoLog() error {
	if len(c.undo.Files) == 0 && !c.undo.RestartPending {
		return nil
	}
	return c.undo.Forget()
}
