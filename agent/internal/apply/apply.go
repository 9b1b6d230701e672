// Package apply is the one place where plans are carried out.
package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state/backup"
	"homeostat/internal/state/statedir"
)

// Applier changes the host, for one run. Close it afterwards.
type Applier struct {
	FS     safefs.FS
	Runner *command.Runner
	Dirs   statedir.Dirs
	Now    func() time.Time
	// Started is when the run began, which ties its backups to its record.
	Started time.Time

	// repository and drafts are nil until they are needed.
	repository *backup.Repository
	drafts     *draftList
	// kept is what the present change has kept.
	kept []keptItem
	// staging is the staging folder that is being filled, if there is one.
	staging *stagingFolder
}

// Close ends a run, and drops the backups that are beyond their limits.
func (a *Applier) Close() {
	a.drafts.close()
	if a.repository != nil {
		a.repository.Prune(backup.DefaultLimits())
	}
}

// Apply makes the changes in order, up to the first that fails.
func (a *Applier) Apply(ctx context.Context, changes []plan.Change) plan.Result {
	var result plan.Result
	for _, change := range changes {
		if result.Err = ctx.Err(); result.Err != nil {
			return result
		}
		switch c := change.(type) {
		case plan.FileChange:
			result.Err = a.file(ctx, c)
			result.Kept = append(result.Kept, a.takeKept(result.Err)...)
			if refused, ok := errors.AsType[*refusal](result.Err); ok {
				result.Command = refused.result
			}
		case plan.ProcessChange:
			result.Command, result.Err = a.process(ctx, c)
		case plan.StateChange:
			result.Err = a.state(ctx, c)
		default:
			result.Err = fmt.Errorf("cannot carry out %s", change.Describe())
		}
		if result.Err != nil {
			return result
		}
	}
	result.Applied = true
	return result
}
