package envd

import (
	"context"
	"time"

	"homeostat/envd/internal/config"
	"homeostat/envd/internal/store"
	"homeostat/learn"
	"homeostat/sensors"
)

const (
	// rebuildPatience lets a short lesson, such as catching up after a crash, end before the first verdict.
	rebuildPatience = 500 * time.Millisecond
	// maxLearnedInLoop is the most samples that are learned while sampling waits.
	maxLearnedInLoop = 20_000
	reasonChanged    = "history was imported or forgotten"
)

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

// rebuild is a second set of models, learning from history in passes, each over what was stored
// during the last. Until done is closed it belongs to its own goroutine, and the first set goes
// on judging without learning.
type rebuild struct {
	lesson
	config  *config.Config
	periods store.Periods
	series  map[string]*series
	through time.Time

	view   *store.View
	cancel context.CancelFunc
	done   chan struct{}
	// missed counts the samples stored since the pass began. It belongs to the loop.
	missed int
}

// rebuildDone is ready when advanceRebuild has something to do.
func (d *daemon) rebuildDone() <-chan struct{} {
	if d.rebuild == nil {
		return nil
	}
	return d.rebuild.done
}

// advanceRebuild starts the lesson that is owed, and goes on from a pass that has ended.
func (d *daemon) advanceRebuild(now time.Time) {
	horizon := now.Add(store.FutureTolerance)
	if l := d.owed; l != nil {
		d.owed = nil
		if _, newest := d.history.Bounds(); l.reason == "" && !newest.After(l.after) {
			return
		}
		d.startRebuild(*l)
		if !d.startPass(horizon) {
			return
		}
		select {
		case <-d.rebuild.done:
		case <-time.After(d.patience):
			if l.reason == "" {
				d.notices.remark("model", "catching up with history")
			}
		}
	}
	select {
	case <-d.rebuildDone():
	default:
		return
	}
	if d.history.Release(d.rebuild.view); d.rebuild.missed > maxLearnedInLoop {
		d.startPass(horizon)
	} else {
		d.finishRebuild(horizon)
	}
}

func (d *daemon) startRebuild(l lesson) {
	r := &rebuild{lesson: l, config: d.config, series: map[string]*series{}, through: l.after}
	for name, s := range d.series {
		r.series[name] = newSeries(s.reading.Observable, d.config)
		if l.after.IsZero() {
			continue
		}
		model, err := copyModel(s)
		if err != nil {
			d.startRebuild(lesson{reason: "a model could not be copied"})
			return
		}
		r.series[name].model = model
	}
	if d.rebuild = r; l.reason != "" {
		d.notices.remark("model", "rebuilding from history, because "+l.reason)
	}
}

func copyModel(s *series) (*learn.Model, error) {
	state, err := s.model.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return learn.Restore(state, s.rules.Learning)
}

// startPass reports whether history could be opened. If not, the next step starts again.
func (d *daemon) startPass(horizon time.Time) bool {
	r := d.rebuild
	view, err := d.history.View(r.through, horizon)
	if d.notices.fault("replay", "history could not be read, and is not learned yet", err); err != nil {
		d.rebuild, d.owed = nil, &r.lesson
		return false
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	r.view, r.cancel, r.done, r.periods, r.missed = view, cancel, done, d.journal.Periods(), 0
	go func() {
		defer close(done)
		defer cancel()
		view.Scan(ctx, nil, func(name string, t time.Time, v float64) {
			if ctx.Err() == nil {
				r.learn(name, t, v)
			}
		})
	}()
	return true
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

// finishRebuild learns what was stored during the last pass, and puts the new models in place.
func (d *daemon) finishRebuild(horizon time.Time) {
	r := d.rebuild
	d.rebuild = nil
	if r.missed > 0 {
		r.periods = d.journal.Periods()
		err := d.history.Scan(r.through, horizon, r.learn)
		d.notices.fault("replay", "the newest history could not be read, and was not learned", err)
	}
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
		d.history.Release(r.view)
		d.rebuild = nil
	}
}
