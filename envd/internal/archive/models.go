package archive

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/store"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/learn"
)

const (
	// syncEvery bounds what a power cut can take from history.
	syncEvery = 15 * time.Minute
	// A checkpoint is some 10 KB for each series, and only spares the next start the replay of what came before it.
	// So one is written after as many rounds as take about a second to replay, and at least a few times a day.
	checkpointRounds  = 360
	checkpointAtLeast = 6 * time.Hour
	// newSeriesWithin is how soon a checkpoint follows a new series, since nothing else stores what that is.
	newSeriesWithin = time.Hour
	// catchUpPatience is how long the first sample after a crash waits, so that models some hours old do not judge it.
	catchUpPatience = 20 * time.Second
	checkpointRetry = time.Minute

	reasonLearner = "the checkpoint is from another version of the learner"
	reasonChanged = "history was imported or forgotten"
)

// calendarOf identifies how time is folded onto the week. It goes by the zone's offsets through
// one fixed year, since the host's own zone is called "Local" wherever that is.
func calendarOf(s learn.Settings) string {
	sum := crc32.NewIEEE()
	for week := range 52 {
		_, offset := time.Date(2025, 1, 1+7*week, 0, 0, 0, 0, time.UTC).In(s.Zone).Zone()
		fmt.Fprint(sum, offset, " ")
	}
	fmt.Fprint(sum, s.Holidays)
	return fmt.Sprintf("%08x", sum.Sum32())
}

// restoreCheckpoint loads the models, and decides how much of history they must learn again.
func (a *Archive) restoreCheckpoint() {
	saved, err := a.folder.LoadCheckpoint()
	a.through, a.pending = saved.Through, &replayRange{after: saved.Through}
	if err != nil {
		a.board.Logf("start: %v", err)
		a.relearn("the checkpoint is damaged or from another version")
	}
	for _, entry := range saved.Series {
		s := a.pipeline.Define(&entry.Observable, entry.Absent)
		if s == nil {
			continue
		}
		model, err := learn.Restore(entry.State, s.Rules.Learning)
		if err == nil && s.Forecast != nil {
			err = s.Forecast.UnmarshalBinary(entry.Forecast)
		}
		if err != nil {
			_ = s.Model.SetSchedule(entry.Schedule) // Without it, the calendar is learned again.
			a.relearn(reasonLearner)
		} else if s.Model = model; entry.Calendar != calendarOf(s.Rules.Learning) {
			a.relearn("the time zone or the holidays have changed")
		}
	}
	if len(saved.Series) > 0 && a.pipeline.RestoreHost(saved.Host) != nil {
		a.relearn(reasonLearner)
	}
	if a.folder.Outdated() {
		a.relearn(reasonChanged)
	}
	periods := a.journal.Periods()
	// A silence's period is added again whenever it is renewed, and was honoured from its start.
	learnedAlready := func(p series.Period) bool { return p.Reason != series.Silence && !p.From.After(saved.Through) }
	if slices.ContainsFunc(periods[min(saved.Periods, len(periods)):], learnedAlready) {
		a.relearn("the journal has a new period not to learn")
	}
}

// CheckpointIfDue is called once for each sample. Between checkpoints it syncs history.
func (a *Archive) CheckpointIfDue(interval time.Duration) {
	a.sinceSync += interval
	if a.sinceCheckpoint += interval; a.sinceCheckpoint >= a.checkpointPeriod() {
		a.Checkpoint()
	}
	if a.sinceSync >= a.CheckpointEvery {
		a.sinceSync = 0
		a.board.Fault("sync", "history may not survive a power cut", a.locked(a.history.Sync))
	}
}

func (a *Archive) checkpointPeriod() time.Duration {
	return max(a.CheckpointEvery, min(checkpointRounds*a.config.Interval, checkpointAtLeast))
}

// Checkpoint saves the models, unless they are about to be replaced. The old checkpoint then
// stays, and gives the next start the same reason to rebuild. It belongs to the loop.
func (a *Archive) Checkpoint() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.pending != nil || a.rebuild != nil {
		return
	}
	c := store.Checkpoint{Through: a.through, Periods: len(a.journal.Periods())}
	for _, name := range a.pipeline.Names() {
		s := a.pipeline.Series(name)
		saved := store.SavedSeries{Observable: s.Observable, Calendar: calendarOf(s.Rules.Learning), Absent: a.pipeline.Absent(s), Schedule: s.Model.Schedule(), Model: s.Model}
		if s.Forecast != nil {
			saved.Forecast, _ = s.Forecast.AppendBinary(nil) // It never fails.
		}
		c.Series = append(c.Series, saved)
	}
	c.Host, _ = a.pipeline.HostModel().MarshalBinary() // It never fails.
	err := a.history.Sync()
	if err == nil {
		err = a.folder.SaveCheckpoint(c)
	}
	a.board.Fault("checkpoint", "not saved, and tried again each minute", err)
	if a.sinceCheckpoint = 0; err != nil {
		a.sinceCheckpoint = a.checkpointPeriod() - checkpointRetry
	}
}

// replayRange is a part of history that the models have to learn.
type replayRange struct {
	// after is where the present models left off, or zero to start again from nothing.
	after time.Time
	// reason is given to the user. Catching up after a checkpoint needs none.
	reason string
}

// rebuild is a second pipeline, learning from history. Until done is closed it belongs to its own
// goroutine, and the first goes on judging without learning.
type rebuild struct {
	replayRange
	replay *pipeline.Replay
	// through is how far it has read.
	through time.Time
	err     error
	cancel  context.CancelFunc
	done    chan struct{}
}

// Relearn has the models rebuilt from the whole of history.
func (a *Archive) Relearn(reason string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.relearn(reason)
}

func (a *Archive) relearn(reason string) {
	a.cancelRebuild()
	a.pending = &replayRange{reason: reason}
	a.signal()
}

func (a *Archive) cancelRebuild() {
	if a.rebuild != nil {
		a.rebuild.cancel()
		a.rebuild = nil
	}
}

func (a *Archive) signal() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// Changed is ready when Advance may have something to do.
func (a *Archive) Changed() <-chan struct{} { return a.changed }

// Advance starts or ends a rebuild between two samples, and gives the latest round's feed again,
// with the same verdicts and what the models now know.
func (a *Archive) Advance(now time.Time) feed.Feed {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.advance(now); a.round == nil {
		return feed.Feed{}
	}
	return a.round.Feed()
}

// CatchUp returns when the models have learned all of history. It is for an archive that has no loop.
func (a *Archive) CatchUp(ctx context.Context, now time.Time) error {
	for {
		a.Advance(now)
		a.mutex.Lock()
		r, failed := a.rebuild, a.pending != nil
		a.mutex.Unlock()
		if failed {
			return errors.New("history could not be read")
		} else if r == nil {
			return nil
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// advance starts the replay that is pending, and finishes one that has ended. It may release the lock for a while.
func (a *Archive) advance(now time.Time) {
	horizon := now.Add(store.FutureTolerance)
	if wanted := a.pending; wanted != nil {
		a.pending = nil
		if _, newest := a.history.Bounds(); wanted.reason == "" && !newest.After(wanted.after) {
			return
		}
		r, patience := a.startRebuild(*wanted, horizon), a.Patience
		if r.reason == "" && patience > 0 {
			patience = max(patience, catchUpPatience)
		}
		a.mutex.Unlock()
		select {
		case <-r.done:
		case <-time.After(patience):
		}
		a.mutex.Lock()
	}
	r := a.rebuild
	if r == nil {
		return
	}
	select {
	case <-r.done:
		a.finishRebuild(horizon)
	default:
		if r.reason == "" {
			a.board.Remark("model", "catching up with history")
		}
	}
}

func (a *Archive) startRebuild(wanted replayRange, horizon time.Time) *rebuild {
	p := pipeline.New(a.config.Pipeline())
	if err := p.Copy(a.pipeline, !wanted.after.IsZero()); err != nil {
		return a.startRebuild(replayRange{reason: "a model could not be copied"}, horizon)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &rebuild{replayRange: wanted, replay: pipeline.NewReplay(p, a.config.Interval), through: wanted.after, cancel: cancel, done: make(chan struct{})}
	r.replay.Visit = func(*pipeline.Round) error { return ctx.Err() }
	if a.rebuild = r; r.reason != "" {
		a.board.Remark("model", "rebuilding from history, because "+r.reason)
	}
	a.rebuilding.Go(func() {
		defer a.signal()
		defer close(r.done)
		// It reads again what was stored meanwhile, until that is little enough for a sample to wait for.
		const little = 20_000
		for learned := little; learned >= little && r.err == nil; {
			learned = r.learn(ctx, a, a.locked, horizon)
			horizon = horizon.Add(store.FutureTolerance)
		}
	})
	return r
}

// learn goes on through history as it is now, and counts the samples.
func (r *rebuild) learn(ctx context.Context, a *Archive, locked locker, horizon time.Time) (samples int) {
	r.err = locked(func() error {
		if _, newest := a.history.Bounds(); newest.Before(horizon) {
			horizon = newest
		}
		r.replay.Periods = a.journal.Periods()
		return nil
	})
	if r.err == nil && horizon.After(r.through) {
		r.err = a.read(ctx, locked, nil, r.through, horizon, func(page Page) error {
			for _, h := range page.Series {
				samples += len(h.Times)
			}
			r.through = page.Through
			return r.replay.Add(page.Series)
		})
	}
	return samples
}

// finishRebuild learns what was stored last, and puts the new models in place.
func (a *Archive) finishRebuild(horizon time.Time) {
	r := a.rebuild
	defer r.cancel()
	if a.rebuild = nil; r.err == nil {
		r.learn(context.Background(), a, func(job func() error) error { return job() }, horizon)
	}
	err := errors.Join(r.err, r.replay.Flush())
	if a.board.Fault("replay", "history could not be read, and is not learned yet", err); err != nil {
		a.pending = &r.replayRange // The next sample starts again.
		return
	}
	a.pipeline.Adopt(r.replay.Pipeline)
	a.through = r.through
	if a.board.Remark("model", ""); r.reason != "" {
		a.board.Logf("model: rebuilt")
		a.sinceCheckpoint = a.checkpointPeriod()
	}
}

// Model returns the saved form of what has been learned about an observable.
func (a *Archive) Model(name string) (state []byte, err error) {
	err = a.locked(func() (err error) {
		s := a.pipeline.Series(name)
		if s == nil {
			return fmt.Errorf("%s has been gone too long to have a model", name)
		}
		state, err = s.Model.MarshalBinary()
		return err
	})
	return state, err
}

// Expect gives a band for each time, or none if there is no model.
func (a *Archive) Expect(name string, times []time.Time) (bands []learn.Band, err error) {
	err = a.locked(func() error {
		if s := a.pipeline.Series(name); s != nil {
			bands = make([]learn.Band, len(times))
			for i, t := range times {
				bands[i] = s.Model.Expect(t)
			}
		}
		return nil
	})
	return bands, err
}
