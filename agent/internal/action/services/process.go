package services

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/command"
	"homeostat/agent/internal/plan"
)

// errUndecided is for a command that was only shown, was held back or was interrupted.
var errUndecided = errors.New("undecided")

// reportedError is a failure that the report holds already.
type reportedError struct{ error }

// bringUp makes the service run and checks it. verb is what to do to one that runs already, or is empty.
// Any error but errUndecided has been reported.
func (c *change) bringUp(ctx context.Context, verb string) error {
	start := c.startUnit
	if c.restart != nil {
		start = c.startByCommand
	}
	started, err := start(ctx, verb)
	if err == nil {
		err = c.await(ctx, started)
	}
	if ctx.Err() != nil || errors.Is(err, errUndecided) {
		return errUndecided
	}
	if _, reported := errors.AsType[reportedError](err); !reported {
		c.host.Submit(plan.Step{Object: c.unit, Err: err})
	}
	return err
}

func (c *change) startByCommand(ctx context.Context, verb string) (started bool, err error) {
	if verb == "" && (c.leaveAlone || c.probe.try(ctx, c.host) == nil) {
		return false, nil
	}
	run, err := c.restart.Change()
	if err != nil {
		return false, err
	}
	run.Quiet = true
	return true, c.run(run)
}

func (c *change) startUnit(ctx context.Context, verb string) (started bool, err error) {
	now, err := observe(ctx, c.host, c.unit)
	if err == nil && verb != "" && now.outdated {
		if err = c.run(systemctl("daemon-reload")); c.host.Dry {
			err = nil
		} else if err == nil {
			now, err = observe(ctx, c.host, c.unit)
		}
	}
	if err != nil {
		return false, err
	}
	var runs []plan.Run
	for _, wanted := range c.verbs {
		needed, err := now.needs(wanted)
		if err != nil {
			return false, fmt.Errorf("cannot %s %s: %w", wanted, c.unit, err)
		}
		if wanted == "start" && !needed && verb != "" {
			wanted, needed = verb, true
		}
		if needed {
			runs = append(runs, systemctl(wanted, c.unit))
			started = !slices.Contains([]string{"enable", "disable"}, wanted)
		}
	}
	return started, c.run(runs...)
}

func systemctl(args ...string) plan.Run {
	return plan.Run{Command: command.Spec{Args: append([]string{"systemctl", "--no-ask-password"}, args...)}, Quiet: true}
}

// run submits each command by itself, so that a failure names the one at fault.
func (c *change) run(runs ...plan.Run) error {
	var undecided error
	for _, run := range runs {
		switch result := c.host.Submit(plan.Step{Object: c.unit, Changes: []plan.Change{run}}); {
		case result.Err != nil:
			return reportedError{fmt.Errorf("%s: %w", run.Command, result.Err)}
		case !result.Applied:
			undecided = errUndecided
		}
	}
	return undecided
}

// await gives the service its time to pass. One that has just started must pass twice, since a
// daemon may die of its files only after it has begun to listen.
func (c *change) await(ctx context.Context, started bool) error {
	deadline := time.Now().Add(c.probe.wait)
	for pause := probeInterval; ; pause = min(2*pause, time.Second) {
		hopeless, err := c.works(ctx)
		if err == nil {
			break
		}
		left := time.Until(deadline)
		if hopeless || c.host.Dry || left <= 0 || !sleep(ctx, min(pause, left)) {
			return err
		}
	}
	if c.host.Dry && c.probe.check != nil {
		c.host.Submit(plan.Step{Object: c.unit, Unknown: "a dry run does not run check="})
	}
	if !started || c.probe.settle == 0 || !sleep(ctx, c.probe.settle) {
		return nil
	}
	_, err := c.works(ctx)
	return err
}

// works looks once. An answer alone is not enough, since another program may hold the port.
func (c *change) works(ctx context.Context) (hopeless bool, err error) {
	err = c.probe.try(ctx, c.host)
	if c.restart != nil {
		return false, err
	}
	switch now, lookErr := observe(ctx, c.host, c.unit); {
	case lookErr != nil:
		return false, lookErr
	case now.active != "active":
		return now.active == "failed" || now.active == "inactive", fmt.Errorf("%s is %s (see systemctl status %[1]s)", c.unit, now.active)
	}
	return false, err
}
