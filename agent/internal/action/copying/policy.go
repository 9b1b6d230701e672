package copying

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/safefs"
	"homeostat/agent/internal/selection"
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
		if step.Err != nil || len(step.Changes) == 0 || !placing.Inside(step.Object, folder.Path) {
			failed = failed || step.Err != nil
			return submit(step)
		}
		kept := filepath.Dir(step.Object) == folder.Path && slices.Contains(c.Inputs.Keep, filepath.Base(step.Object))
		if _, removes := step.Changes[0].(plan.Remove); !removes || !kept {
			swap.Steps = append(swap.Steps, c.purgingObstacle(step)...)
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

// purgingObstacle deletes what a step would move aside, since purge cannot see a rename that is still to come.
// If purge would spare any of it, the step stays as it is.
func (c copier) purgingObstacle(step plan.Step) []plan.Step {
	aside, ok := step.Changes[0].(plan.Rename)
	if !ok || !c.purge {
		return []plan.Step{step}
	}
	to, err := c.FS.Stat(c.to)
	var steps []plan.Step
	var remove func(safefs.Entry, error) error
	remove = func(e safefs.Entry, err error) error {
		if err != nil || e.Device != aside.File.Parent.Device || strings.HasSuffix(e.Path, placing.BackupSuffix) {
			return fs.SkipAll
		}
		for _, path := range []string{e.Path, filepath.Join(c.from, strings.TrimPrefix(e.Path, to.Path))} {
			if c.selection.Ignores(c.Host, path) || !c.selection.Names(path) {
				return fs.SkipAll
			}
		}
		if e.Type == safefs.Folder {
			err = e.Each(remove)
		}
		steps = append(steps, plan.Step{Object: e.Path, Changes: []plan.Change{plan.Remove{File: e}}})
		return err
	}
	if c.selection.Depth < selection.MaxDepth && aside.File.Type == safefs.Folder || remove(aside.File, err) != nil {
		return []plan.Step{step}
	}
	step.Changes = step.Changes[1:]
	return append(steps, step)
}
