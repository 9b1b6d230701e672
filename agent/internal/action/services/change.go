package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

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

// retryClass makes a run try a refused change again.
const retryClass = "retry_services"

// rollBack puts the files back after a failed check, and restarts the service on them.
func (c *change) rollBack(ctx context.Context, failure error) error {
	whole := c.putBack()
	if c.restart == nil { // A unit that has died a few times is not let start again until this.
		if now, err := observe(ctx, c.host, c.unit); err == nil && now.load == "loaded" && now.active != "active" {
			_ = c.run(systemctl("reset-failed", c.unit)) // If it mattered, the start fails too.
		}
	}
	again := c.bringUp(ctx, "restart")
	if !whole {
		return c.notPutBack()
	} else if errors.Is(again, errUndecided) {
		return nil
	}
	refusal := undolog.Refusal{Time: c.host.Now(), Reason: failure.Error(), Recovered: again == nil}
	if c.host.Parts != nil {
		refusal.Change = c.host.Parts.Digest(ctx)
	}
	result := "works again"
	if again != nil {
		result = "fails its check on them too"
	}
	return errors.Join(fmt.Errorf("the old files were put back, and %s %s; the refused ones are in %s",
		c.unit, result, c.undo.RefusedFolder()), c.undo.Refuse(refusal))
}

// abandon puts back what the other parts did, so that the service never meets half a change.
func (c *change) abandon(ctx context.Context, part rule.Place) error {
	if !c.host.Dry && !c.putBack() {
		return c.notPutBack()
	}
	return errors.Join(fmt.Errorf("%s keeps its old files, since its part at %s failed", c.unit, part), c.runOnOldFiles(ctx))
}

func (c *change) putBack() bool {
	if c.host.Parts != nil {
		c.host.Parts.UnsetClasses()
	}
	return c.undo.Undo(c.host.Submit)
}

func (c *change) notPutBack() error {
	return fmt.Errorf("not all the old files of %s could be put back; the next run tries again", c.unit)
}

// runOnOldFiles restarts only if a package, or a run that died, calls for it.
func (c *change) runOnOldFiles(ctx context.Context) error {
	verb := ""
	if c.undo.RestartPending {
		verb = "restart"
	}
	if errors.Is(c.bringUp(ctx, verb), errUndecided) {
		return nil
	}
	return c.clearUndoLog()
}

// currentRefusal returns the refusal of the very change that the parts would make, if its time has not run out.
func (c *change) currentRefusal(ctx context.Context) *undolog.Refusal {
	r, now := c.undo.Refusal, c.host.Now()
	if r == nil || len(c.undo.Files) > 0 || now.Before(r.Time) || !now.Before(retryTime(*r)) {
		return nil
	}
	if retry, _ := c.host.Policy.Holds(retryClass); retry || c.host.Parts.Digest(ctx) != r.Change {
		return nil
	}
	return r
}

// retryTime comes sooner if the old files fail too, since the change may not have been at fault.
func retryTime(r undolog.Refusal) time.Time {
	if r.Recovered {
		return r.Time.Add(24 * time.Hour)
	}
	return r.Time.Add(time.Hour)
}

// keepOldFiles fails the rule in every run, without disturbing the service.
func (c *change) keepOldFiles(ctx context.Context, r undolog.Refusal) error {
	const minute = "2006-01-02 15:04 MST"
	c.leaveAlone = !r.Recovered // The check may be for the new files alone, as when they move the port.
	refused := fmt.Errorf("%s keeps its old files, since this change was put back at %s: %s; correct it, or it is tried again after %s, or now with -K -D %s",
		c.unit, r.Time.Local().Format(minute), r.Reason, retryTime(r).Local().Format(minute), retryClass)
	c.host.Submit(plan.Step{Object: c.unit, Err: refused})
	return c.runOnOldFiles(ctx)
}
