package archive

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/store"
	"homeostat/envd/internal/timeline"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

// Overview is all that a client needs to judge history as the daemon would.
type Overview struct {
	// Observables are those that the host has now, or that history holds, in order of name.
	Observables []series.Observable
	// Mounts maps mount points to the endings of their observables' names.
	Mounts       map[string]string
	SettingsPath string
	SettingsText []byte
	Periods      series.Periods
	// Newest is the time of the newest sample, or zero.
	Newest time.Time
}

// Overview describes the archive as it is now.
func (a *Archive) Overview() (o Overview, err error) {
	known := map[string]series.Observable{}
	err = a.view(a.locked, func() (*store.View, error) {
		o = Overview{Mounts: a.names, SettingsPath: a.config.Path, SettingsText: a.config.Text, Periods: a.journal.Periods()}
		_, o.Newest = a.history.Bounds()
		for _, name := range a.pipeline.Names() {
			known[name] = a.pipeline.Series(name).Observable
		}
		return a.history.View(time.Time{}, time.Time{})
	}, func(v *store.View) {
		for _, name := range v.Names() {
			if _, ok := known[name]; !ok {
				known[name] = series.Named(name)
			}
		}
	})
	for _, name := range slices.Sorted(maps.Keys(known)) {
		o.Observables = append(o.Observables, known[name])
	}
	return o, err
}

// Names returns the sensors' names for instances, as they were last given.
func (a *Archive) Names() map[string]string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.names
}

// Bounds returns the times of the oldest and newest samples. Both are zero if there are none.
func (a *Archive) Bounds() (oldest, newest time.Time) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.history.Bounds()
}

// locker runs a job while the archive is locked.
type locker func(job func() error) error

// view takes one under the lock, and uses it outside.
func (a *Archive) view(locked locker, take func() (*store.View, error), use func(*store.View)) error {
	var v *store.View
	if err := locked(func() (err error) { v, err = take(); return err }); err != nil {
		return err
	}
	use(v)
	return locked(func() error { a.history.Release(v); return nil })
}

// Page is a part of history that is cheap to hold in memory: a day at most.
type Page struct {
	// Series are in order of name, and none is empty.
	Series []series.History
	// Through is where it ends. Damaged is true if some samples before that could not be read.
	Through time.Time
	Damaged bool
}

// Read visits the samples of the named observables, or of all, that are later than after, up to and
// including through, oldest first. A zero time is no bound.
func (a *Archive) Read(ctx context.Context, names []string, after, through time.Time, visit func(Page) error) error {
	return a.read(ctx, a.locked, names, after, through, visit)
}

func (a *Archive) read(ctx context.Context, locked locker, names []string, after, through time.Time, visit func(Page) error) error {
	const mostTries = 3 // A block that keeps being missed was deleted by hand, and counts as damaged.
	for tries := 1; ; tries++ {
		var page Page
		moved := false
		err := a.view(locked, func() (*store.View, error) { return a.history.Page(after, through, len(names)) }, func(v *store.View) {
			if !v.Empty() {
				page = scan(ctx, v, names)
				moved = v.Moved
			}
		})
		if err = cmp.Or(err, ctx.Err()); err != nil || page.Through.IsZero() {
			return err
		}
		if moved && tries < mostTries {
			continue
		}
		if err := visit(page); err != nil {
			return err
		}
		after, tries = page.Through, 0
	}
}

func scan(ctx context.Context, v *store.View, names []string) (page Page) {
	found, last := map[string]*series.History{}, &series.History{}
	v.Scan(ctx, names, func(name string, t time.Time, value float64) {
		if last.Name != name {
			if last = found[name]; last == nil {
				last = &series.History{Name: name}
				found[name] = last
			}
		}
		last.Times, last.Values = append(last.Times, t.UnixMilli()), append(last.Values, value)
	})
	for _, name := range slices.Sorted(maps.Keys(found)) {
		page.Series = append(page.Series, *found[name])
	}
	page.Through, page.Damaged = v.Through(), v.Damaged()
	return page
}

// Import adds samples to history, all or none. It belongs to one goroutine.
type Import struct {
	Room    store.Room
	archive *Archive
	staged  *store.Import
}

// BeginImport starts the one import that can be under way. End it with End.
func (a *Archive) BeginImport(now time.Time) (im *Import, err error) {
	err = a.locked(func() error {
		staged, err := a.history.BeginImport(now)
		if err == nil {
			im = &Import{staged.Room, a, staged}
		}
		return err
	})
	return im, err
}

// Stage takes one piece of the room's plan, and counts the new samples of each series.
func (im *Import) Stage(ctx context.Context, piece []series.History) ([]int, error) {
	for _, h := range piece {
		if err := feed.ValidName(h.Name); err != nil {
			return nil, err
		}
	}
	return im.staged.Stage(ctx, piece)
}

// Commit makes what was staged part of history, and has the models relearned.
func (im *Import) Commit() error {
	return im.archive.locked(func() error {
		changed, err := im.archive.history.CommitImport(im.staged)
		if changed {
			im.archive.relearn(reasonChanged)
		}
		return err
	})
}

// End drops what was not committed. If the archive is closed, the next start does.
func (im *Import) End() {
	_ = im.archive.locked(func() error { im.archive.history.EndImport(im.staged); return nil })
}

// Seed gives an empty archive a past, in which every round has the same series. It is judged, learned
// and stored as if it had been sampled, but far sooner. It belongs to the loop.
func (a *Archive) Seed(ctx context.Context, now time.Time, rounds iter.Seq[*pipeline.Input], visit func(*pipeline.Round) timeline.Notes) error {
	var past []series.History
	var times []int64
	for in := range rounds {
		round := a.pipeline.Step(in)
		if a.timeline.Add(round, visit(round)); ctx.Err() != nil {
			return ctx.Err()
		}
		if a.through, times = in.Time, append(times, in.Time.UnixMilli()); past == nil {
			past = make([]series.History, len(in.Readings))
		}
		for i := range past {
			past[i] = series.History{Name: in.Readings[i].Name, Times: times, Values: append(past[i].Values, in.Readings[i].Value)}
		}
	}
	if err := a.timeline.Flush(); err != nil {
		return err
	}
	im, err := a.BeginImport(now)
	if err != nil {
		return err
	}
	defer im.End()
	for _, piece := range im.Room.Plan(past) {
		parts := make([]series.History, len(past))
		for i, h := range past {
			parts[i] = h.Between(piece.First, piece.Last)
		}
		if _, err := im.Stage(ctx, parts); err != nil {
			return err
		}
	}
	if err := im.Commit(); err != nil {
		return err
	}
	a.pending = nil // The models have learned it already.
	a.Checkpoint()
	return nil
}
