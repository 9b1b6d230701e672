package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
)

// Peek returns all of a state folder's history as a view, for a reader that has no lock. It changes nothing, and lacks
// only samples that wait in a daemon's memory. Use the view once.
func Peek(dir string) (*View, error) {
	dir = filepath.Join(dir, historyDir)
	// The log is opened first: if it is sealed meanwhile, its block is there before it goes.
	log, err := newWAL(filepath.Join(dir, "wal")).openSegments()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		closeAll(log)
		return nil, err
	}
	v := &View{within: always, sealed: always.first, log: log}
	var blocks []block
	for _, entry := range entries {
		if _, err := ulid.ParseStrict(entry.Name()); err != nil {
			continue
		}
		if b, err := readMeta(filepath.Join(dir, entry.Name())); err == nil {
			blocks, v.sealed = append(blocks, b), max(v.sealed, b.last)
		}
	}
	sortBlocks(blocks)
	v.groups = groupsOf(blocks)
	return v, nil
}

// Close ends a view from Peek that is not used.
func (v *View) Close() { closeAll(v.log) }

// Between narrows a view to the samples from one time through another.
func (v *View) Between(from, through time.Time) *View {
	if v.within = (span{from.UnixMilli(), through.UnixMilli()}); v.within.last <= v.sealed {
		closeAll(v.log)
		v.log = nil
	}
	return v
}

// loggedTimes visits the time of each round that is only in the log.
func (v *View) loggedTimes(visit func(t int64)) {
	newWAL("").readSegments(v.log, nil, func(string, int64, float64) {}, func(t int64) bool {
		if t > v.sealed {
			visit(t)
		}
		return true
	})
}

// Lingering is how old a value may be and still stand for a moment, since imported series need not keep time together.
const Lingering = 15 * time.Minute

// Instant is history at one stored time.
type Instant struct {
	// Time is zero if there is none. Previous and Next are its neighbours, or zero.
	Time, Previous, Next time.Time
	// Latest has the last sample of each series up to Time, among those stored with it. One that is more than Lingering
	// before Time may be left out.
	Latest map[string]Sample
}

// Sample is a value and its time.
type Sample struct {
	Time  time.Time
	Value float64
}

// At finds the latest stored time that is no later than t, in a view from Peek. It reads the log and a day at most.
func (v *View) At(ctx context.Context, t time.Time) Instant {
	in := Instant{Latest: map[string]Sample{}}
	offer := func(at time.Time) {
		switch {
		case at.After(t):
			if in.Next.IsZero() || at.Before(in.Next) {
				in.Next = at
			}
		case at.After(in.Time):
			in.Time, in.Previous = at, in.Time
		case at.Before(in.Time) && at.After(in.Previous):
			in.Previous = at
		}
	}
	visit := func(name string, at time.Time, value float64) {
		if offer(at); !at.After(t) {
			in.Latest[name] = Sample{at, value}
		}
	}
	milli := t.UnixMilli()
	if milli >= v.sealed {
		v.loggedTimes(func(at int64) { offer(time.UnixMilli(at)) })
	}
	if !in.Time.IsZero() {
		v.within = span{max(v.sealed+1, in.Time.Add(-Lingering).UnixMilli()), in.Time.UnixMilli()}
		v.Scan(ctx, nil, visit)
	}
	closeAll(v.log)
	for _, g := range slices.Backward(v.groups) {
		if in.Time.IsZero() && g.first <= milli {
			// All of the day is read only if a gap is near.
			near := span{milli - 2*Lingering.Milliseconds(), milli + Lingering.Milliseconds()}
			for _, within := range []span{near, always} {
				readBlocks(g.blocks, nil, within, func(name string, at int64, value float64) { visit(name, time.UnixMilli(at), value) })
				if !in.Previous.IsZero() && t.Sub(in.Time) <= Lingering && (g.last <= milli || near.contains(in.Next.UnixMilli())) {
					break
				}
			}
		}
		offer(time.UnixMilli(g.first))
		offer(time.UnixMilli(g.last))
	}
	return in
}
