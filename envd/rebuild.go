package envd

import (
	"context"
	"time"

	"homeostat/envd/internal/config"
	"homeostat/envd/internal/store"
	"homeostat/sensors"
)

// maxCatchUpBlocks is the most history that may be learned while a sample waits.
const maxCatchUpBlocks = 2

// lesson is a part of history that the models have to learn.
type lesson struct {
	// after is where the present models left off, or zero to start again from nothing.
	after time.Time
	// reason is given to the user. Catching up after a checkpoint needs none.
	reason string
}

// relearn has the next step start a rebuild from the whole of history.
func (d *daemon) relearn(reason string) {
	d.cancelRebuild()
	d.owed = &lesson{reason: reason}
}

// rebuild is a second set of models, learning from history. Until done is closed it belongs to
// its own goroutine, and the first set goes on judging without learning.
type rebuild struct {
	lesson
	config  *config.Config
	periods store.Periods
	series  map[string]*series
	through time.Time

	sealed *store.Sealed
	cancel context.CancelFunc
	done   chan struct{}
}

// advanceRebuild starts the lesson that is owed, and finishes one that has read the sealed blocks.
func (d *daemon) advanceRebuild(now time.Time) {
	horizon := now.Add(store.FutureTolerance)
	if d.owed != nil {
		d.startRebuild(*d.owed, horizon)
		d.owed = nil
	}
	if d.rebuild == nil {
		return
	}
	select {
	case <-d.rebuild.done:
		d.finishRebuild(horizon)
	default:
	}
}

func (d *daemon) startRebuild(l lesson, horizon time.Time) {
	if !l.after.IsZero() && d.history.Sealed(l.after, horizon).Blocks() > maxCatchUpBlocks {
		l = lesson{reason: "the checkpoint is far behind"}
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &rebuild{
		lesson: l, config: d.config, periods: d.journal.Periods(), series: map[string]*series{}, through: l.after,
		sealed: d.history.Sealed(l.after, horizon), cancel: cancel, done: make(chan struct{}),
	}
	// Catching up is short, so the present models do it in place, before they judge.
	catchingUp := !l.after.IsZero()
	for name, s := range d.series {
		if r.series[name] = s; !catchingUp {
			r.series[name] = newSeries(s.reading.Observable, d.config)
		}
	}
	d.rebuild = r
	if l.reason != "" {
		d.notices.remark("model", "rebuilding from history, because "+l.reason)
	}
	read := func() {
		defer close(r.done)
		r.sealed.Scan(ctx, func(name string, t time.Time, v float64) {
			if ctx.Err() == nil {
				r.learn(name, t, v)
			}
		})
	}
	if catchingUp || r.sealed.Blocks() == 0 {
		read()
	} else {
		go read()
	}
}

func (r *rebuild) learn(name string, t time.Time, value float64) {
	if t.After(r.through) {
		r.through = t
	}
	s := r.series[name]
	if s == nil {
		if len(r.series) >= maxSeries {
			return
		}
		s = newSeries(sensors.Observable{Name: name}, r.config)
		r.series[name] = s
	}
	if !r.periods.Covers(name, t) {
		s.model.Observe(t, value)
	}
}

// finishRebuild learns what was stored meanwhile, and puts the new models in place.
func (d *daemon) finishRebuild(horizon time.Time) {
	r := d.rebuild
	d.cancelRebuild()
	d.history.Repair(r.sealed)
	after := r.after
	if r.sealed.Blocks() > 0 {
		after = r.sealed.Through()
	}
	r.periods = d.journal.Periods()
	err := d.history.Scan(after, horizon, r.learn)
	d.notices.fault("replay", "the newest history could not be read, and was not learned", err)
	for name, rebuilt := range r.series {
		d.adopt(name, rebuilt, r.through)
	}
	d.through = r.through
	d.notices.remark("model", "")
	if r.reason != "" {
		d.logf("model: rebuilt")
		d.sinceCheckpoint = checkpointEvery
	}
}

func (d *daemon) adopt(name string, rebuilt *series, through time.Time) {
	if s := d.series[name]; s != nil {
		s.model = rebuilt.model
		s.model.Configure(s.rules.Learning)
		return
	}
	rebuilt.absent = max(through.Sub(rebuilt.model.Last()), d.config.Interval)
	if len(d.series) < maxSeries && rebuilt.absent <= expireAfter {
		d.series[name] = rebuilt
	}
}

func (d *daemon) cancelRebuild() {
	if r := d.rebuild; r != nil {
		r.cancel()
		<-r.done
		d.rebuild = nil
	}
}
