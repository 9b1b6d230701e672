package copying

import (
	"errors"
	"path/filepath"
	"slices"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// guardingPolicy has a copy of update.conf change the policy's folder all at once, or not at all.
func (c copier) guardingPolicy(copyAll func(copier) error) error {
	if c.Inputs == nil {
		return copyAll(c)
	}
	folder, err := c.FS.Stat(c.Inputs.Folder)
	if err != nil {
		return err
	}
	swap, failed, submit := plan.Swap{Folder: folder, Check: c.Inputs.Check}, false, c.Submit
	holding := *c.Host
	holding.Piece = nil
	holding.Submit = func(step plan.Step) plan.Result {
		if step.Err != nil || len(step.Changes) == 0 || !safefs.Within(step.Object, folder.Path) {
			failed = failed || step.Err != nil
			return submit(step)
		}
		kept := filepath.Dir(step.Object) == folder.Path && slices.Contains(c.Inputs.Keep, filepath.Base(step.Object))
		if _, removes := step.Changes[0].(plan.Remove); !removes || !kept {
			swap.Steps = append(swap.Steps, step)
		}
		return plan.Result{} // As in a dry run, so that the copy plans the rest.
	}
	c.Host, c.policy = &holding, folder.Path
	if err := copyAll(c); err != nil || len(swap.Steps) == 0 {
		return err
	}
	if failed {
		return errors.New("the policy in " + folder.Path + " stays as it is, since not all of the new one could be copied")
	}
	submit(plan.Step{Object: folder.Path, Changes: []plan.Change{swap}})
	return nil
}
