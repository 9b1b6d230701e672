package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/plan"
)

// exitTimeout is how long signalled processes have to end before a restart is given up.
const exitTimeout = 30 * time.Second

func (a *Applier) process(ctx context.Context, change plan.ProcessChange) (command.Result, error) {
	switch change := change.(type) {
	case plan.Run:
		result, err := a.Runner.Run(ctx, change.Command)
		if err == nil && result.ExitCode != 0 {
			err = fmt.Errorf("exit status %d", result.ExitCode)
		}
		return result, err
	case plan.Signal:
		var failures []error
		for _, id := range change.Processes {
			failures = append(failures, signalProcess(id, change.Signal))
		}
		if err := errors.Join(failures...); err != nil || !change.Await {
			return command.Result{}, err
		}
		return command.Result{}, awaitExit(ctx, change.Processes)
	}
	return command.Result{}, fmt.Errorf("cannot apply a %T", change)
}

func signalProcess(id proctable.ID, signal syscall.Signal) error {
	// On Linux this holds a pidfd, so the process that is checked next is the one that is signalled.
	process, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // It only closes the handle.
	if !proctable.Running(id) {
		return nil
	}
	if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("cannot signal PID %d: %w", id.PID, err)
	}
	return nil
}

func awaitExit(ctx context.Context, processes []proctable.ID) error {
	timeout := time.After(exitTimeout)
	for {
		i := slices.IndexFunc(processes, proctable.Running)
		if i < 0 {
			return nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout:
			return fmt.Errorf("PID %d still runs after %v, so no second copy was started: try signal=kill",
				processes[i].PID, exitTimeout)
		}
	}
}
