package services

import (
	"context"
	"errors"
	"fmt"
	"time"

	"homeostat/agent/internal/action/services/undolog"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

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
