package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/rollout"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

// rolloutInterval is how often the server, and a command that waits, look at a rollout.
const rolloutInterval = 500 * time.Millisecond

// Rollouts directs the staged changes of a hub, which has one at a time. Its server moves it on.
// An error for a mistake in a file or a name matches ErrBadRequest, and may have several lines.
type Rollouts struct {
	Dirs statedir.Dirs
	// By names the user, and Reason says why, for the log.
	By, Reason string
	// Warn is given text that is safe for a terminal.
	Warn func(message string)
}

// RolloutReport is how a rollout stands. String gives it in text that is safe for a terminal.
type RolloutReport struct{ rollout.Status }

// Done reports whether every step has passed.
func (r RolloutReport) Done() bool { return r.State == rollout.Done }

// Start checks a rollout's file and, unless dry, begins it. force overrides the maintenance windows.
func (o Rollouts) Start(ctx context.Context, file string, force, dry bool) (RolloutReport, error) {
	return o.do(func(d *rollout.Director) (*rollout.Rollout, error) {
		r, err := d.Plan(ctx, file, o.Warn)
		if err != nil || dry {
			return r, err
		}
		return r, d.Start(ctx, r, o.account(), force)
	})
}

// Status describes the latest rollout, and writes nothing.
func (o Rollouts) Status() (RolloutReport, error) { return o.do((*rollout.Director).Latest) }

// Wait is Status, once the rollout has stopped running or ctx has ended.
func (o Rollouts) Wait(ctx context.Context) (RolloutReport, error) {
	o.Warn = onceEach(o.Warn)
	return o.do(func(d *rollout.Director) (*rollout.Rollout, error) {
		for {
			r, err := d.Latest()
			if err != nil || r.State != rollout.Running && r.Unapplied == nil || ctx.Err() != nil {
				return r, err
			}
			o.checkServer(r)
			select {
			case <-ctx.Done():
			case <-time.After(rolloutInterval):
			}
		}
	})
}

// Resume lets a halted rollout go on. It no longer waits for the hosts in without.
func (o Rollouts) Resume(ctx context.Context, without []string) (RolloutReport, error) {
	return o.do(func(d *rollout.Director) (*rollout.Rollout, error) { return d.Resume(ctx, o.account(), without) })
}

// Abort gives every host the revision that it had before the rollout.
func (o Rollouts) Abort(ctx context.Context) (RolloutReport, error) {
	return o.do(func(d *rollout.Director) (*rollout.Rollout, error) { return d.Abort(ctx, o.account()) })
}

// account is such as "ann (ticket 42)".
func (o Rollouts) account() string {
	if o.Reason == "" {
		return o.By
	}
	return o.By + " (" + o.Reason + ")"
}

// LeftoversReport is what going back has not undone. String gives it in text that is safe for a terminal.
type LeftoversReport struct{ rollout.Leftovers }

// Leftovers lists what the latest rollback, by hand or by a rollout, has not undone. It writes nothing.
func (o Rollouts) Leftovers() (*LeftoversReport, error) {
	left, err := newDirector(hubRevisions(o.Dirs), &reports.Store{Dirs: o.Dirs}, identity.Open(o.Dirs), o.Warn).Leftovers()
	if err != nil {
		return nil, err
	}
	return &LeftoversReport{*left}, nil
}

func (o Rollouts) do(command func(*rollout.Director) (*rollout.Rollout, error)) (RolloutReport, error) {
	d := newDirector(hubRevisions(o.Dirs), &reports.Store{Dirs: o.Dirs}, identity.Open(o.Dirs), o.Warn)
	r, err := command(d)
	if _, ok := errors.AsType[rollout.RequestError](err); ok {
		err = badRequest(err)
	}
	if err != nil {
		return RolloutReport{}, err
	}
	o.checkServer(r)
	status, err := d.Status(r)
	return RolloutReport{status}, err
}

func (o Rollouts) checkServer(r *rollout.Rollout) {
	if r.Active() && !serverRuns(o.Dirs) {
		o.Warn("envagent serve is not running, and the rollout waits until it is")
	}
}

func onceEach(warn func(string)) func(string) {
	var told sync.Map
	return func(message string) {
		if _, again := told.LoadOrStore(message, true); !again {
			warn(message)
		}
	}
}

// newDirector warns once of each report that cannot be read, however often it looks.
func newDirector(revisions *revision.Store, reports *reports.Store, trust *identity.Store, warn func(string)) *rollout.Director {
	warn = onceEach(warn)
	once := func(err error) { warn(plaintext.Safe(err.Error())) }
	return &rollout.Director{Revisions: revisions, Fleet: rollout.Reports{Store: reports, Trust: trust, Warn: once}, Now: time.Now}
}

func rolloutMetrics(dirs statedir.Dirs) string {
	return (&rollout.Director{Revisions: hubRevisions(dirs)}).Metrics()
}

// serveRollouts has a hub move its rollout on, also one that an earlier server began.
func (s *serving) serveRollouts() error {
	if s.revisions == nil {
		return nil
	}
	s.background(func(ctx context.Context) {
		d := newDirector(s.revisions, s.reports, s.store, func(message string) { s.log("warning: " + message) })
		d.Awake = time.Now()
		d.Run(ctx, rolloutInterval, s.log)
	})
	return nil
}
