// Package apply is the one place where plans are carried out.
package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"homeostat/agent/internal/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/safefs"
	"homeostat/internal/statedir"
)

// Applier changes the host.
type Applier struct {
	FS     safefs.FS
	Runner *command.Runner
	Dirs   statedir.Dirs
	Now    func() time.Time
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
