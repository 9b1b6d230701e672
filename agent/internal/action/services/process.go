package services

import (
	"context"
	"errors"
	"fmt"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
)

// steadyAfter is how long a service must have run since systemd last restarted it, to count as running.
const steadyAfter = 10 * time.Second

// errUndecided is for a command that was only shown, was held back or was interrupted.
var errUndecided = errors.New("undecided")

// reportedError is a failure that the report holds already.
type reportedError struct{ error }

// bringUp carries out the rule's verbs, and checks a service that should then be running. onChange is what to do to one
// that runs already, or is empty. Any error but errUndecided has been reported.
func (c *change) bringUp(ctx context.Context, onChange string) error {
	act := c.actOnUnit
	if c.restart != nil {
		act = c.startByCommand
	}
	started, err := act(ctx, onChange)
	if err == nil && (started || c.Drives()) {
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

func (c *change) actOnUnit(ctx context.Context, onChange string) (started bool, err error) {
	verb := c.verbs[len(c.verbs)-1]
	now, err := observe(ctx, c.host, c.unit)
	if err != nil {
		return false, err
	}
	needed, _ := now.needs(verb)
	if verb == "start" && !needed && onChange != "" {
		verb, needed = onChange, true
	}
	if needed && verb != "stop" && verb != "disable" && (verb != "enable" || now.load != "loaded") {
		if now, err = c.readDefinition(ctx, now); err != nil {
			return false, err
		}
	}
	// Trouble with the boot is no reason to leave the unit stopped, or running, until then.
	atBoot := c.setAtBoot(ctx, now)
	if verb == "enable" || verb == "disable" || atBoot != nil && now.unusable() != nil {
		return false, atBoot
	}
	started, err = c.give(ctx, verb, now)
	if err == nil || errors.Is(err, errUndecided) && atBoot != nil {
		return started, atBoot
	}
	return started, err
}

// readDefinition has systemd read the unit's files again if they have changed, and returns the state after that.
func (c *change) readDefinition(ctx context.Context, now unitState) (unitState, error) {
	if changed, err := now.definitionChanged(ctx, c.host); err != nil || !changed {
		return now, err
	}
	if err := c.run(systemctl("daemon-reload")); err != nil && !c.host.Dry {
		return now, err
	}
	return observe(ctx, c.host, c.unit)
}

// give has systemctl start, stop, restart or reload the unit, if that is needed.
func (c *change) give(ctx context.Context, verb string, now unitState) (started bool, err error) {
	needed, err := now.needs(verb)
	switch {
	case err != nil:
		return false, fmt.Errorf("cannot %s %s: %w", verb, c.unit, err)
	case verb == "stop":
		return false, c.stop(ctx, now, needed)
	case !needed:
		return false, nil
	case verb == "start" && now.crashed(): // start would only wait for RestartSec to pass.
		verb = "restart"
	}
	// After a few quick crashes, systemd refuses even a start on mended files.
	if !now.running() && (now.restarts > 0 || now.result == "start-limit-hit") {
		return true, c.run(systemctl("reset-failed", now.id), systemctl(verb, now.id))
	}
	return true, c.run(systemctl(verb, now.id))
}

func (c *change) stop(ctx context.Context, now unitState, needed bool) error {
	for _, name := range now.triggers {
		if trigger, err := observe(ctx, c.host, name); err == nil && trigger.running() {
			c.host.Submit(plan.Step{Object: c.unit, Note: name + " is active, and may start it again"})
		}
	}
	if !needed {
		return nil
	}
	if err := c.run(systemctl("stop", now.id)); err != nil {
		return err
	}
	after, err := observe(ctx, c.host, now.id)
	if err == nil && !after.stopped() {
		err = fmt.Errorf("%s is %s after systemctl stop; stop what starts it too (see systemctl status %[1]s)", c.unit, after.active)
	}
	return err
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
	first, err := c.works(ctx)
	for pause := probeInterval; err != nil; pause = min(2*pause, time.Second) {
		// Only a rule with wait= or its like is willing to wait for a service that crashes at first.
		left, hopeless := time.Until(deadline), first.stopped() || first.crashed() && !c.given
		if hopeless || c.host.Dry || left <= 0 || !sleep(ctx, min(pause, left)) {
			return err
		}
		first, err = c.works(ctx)
	}
	if c.host.Dry && c.probe.check != nil {
		c.host.Submit(plan.Step{Object: c.unit, Unknown: "a dry run does not run check="})
	}
	var trial time.Duration
	if started && !first.stopped() {
		trial = c.probe.settle
	}
	if first.restarts > 0 { // A crash loop is active between its crashes.
		trial = max(trial, steadyAfter-first.activeFor)
	}
	return c.staysUp(ctx, first, trial)
}

// staysUp watches a service for a time, in which it must not end, even to be restarted by systemd.
func (c *change) staysUp(ctx context.Context, first unitState, trial time.Duration) error {
	for deadline := time.Now().Add(trial); time.Until(deadline) > 0 && sleep(ctx, min(time.Until(deadline), time.Second)); {
		if now, err := c.works(ctx); err != nil {
			return err
		} else if now.invocation != first.invocation && !now.stopped() {
			return fmt.Errorf("%s keeps ending, and systemd has restarted it again (see systemctl status %[1]s)", c.unit)
		}
	}
	return nil
}

// works looks once. An answer alone is not enough, since another program may hold the port. Without systemd, the state is zero.
func (c *change) works(ctx context.Context) (unitState, error) {
	answer := c.probe.try(ctx, c.host)
	if c.restart != nil {
		return unitState{}, answer
	}
	switch now, err := observe(ctx, c.host, c.unit); {
	case err != nil:
		return now, err
	case !c.Drives() && now.kind == "oneshot" && now.active == "inactive":
		return now, nil // A job that was restarted has done its work.
	case !now.running():
		return now, now.trouble(c.unit)
	default:
		return now, answer
	}
}
