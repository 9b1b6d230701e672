package store

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/prometheus/prometheus/tsdb/chunks"
)

// Visitor receives samples. Those of one series arrive oldest first.
type Visitor func(name string, t time.Time, v float64)

// between is the range later than after, up to and including through. A zero time is no bound.
func between(after, through time.Time) span {
	within := always
	if !after.IsZero() {
		within.first = after.UnixMilli() + 1
	}
	if !through.IsZero() {
		within.last = through.UnixMilli()
	}
	return within
}

// Scan visits the readable samples later than after, up to and including through.
// Damage that it meets is repaired by the next Append.
func (h *History) Scan(after, through time.Time, visit Visitor) error {
	v, err := h.View(after, through)
	if err != nil {
		return err
	}
	v.Scan(context.Background(), nil, visit)
	h.Release(v)
	return nil
}

// readLog skips samples that are in a block too, as they are after a crash while sealing.
func (h *History) readLog(within span, visit visitor) (size int, err error) {
	within.first = max(within.first, h.sealedThrough()+1)
	return h.wal.read(h.known, func(name string, t int64, v float64) {
		if within.contains(t) {
			visit(name, t, v)
		}
	})
}

// View is a range of history as it was at one moment. It is cheap to take, and another goroutine
// may scan it, once, while sampling goes on. Hand it back with [History.Release].
type View struct {
	within span
	groups []group
	// The log and the backlog supply what is later than sealed.
	sealed  int64
	log     []*os.File
	known   map[chunks.HeadSeriesRef]string
	logged  []string
	backlog []round

	damaged []string
	// Moved is set by a scan that missed a block, because it had been pruned, repaired or set aside.
	Moved bool
}

// View returns the samples later than after, up to and including through.
func (h *History) View(after, through time.Time) (*View, error) {
	return h.view(between(after, through))
}

// Page is as much of the start of View as is cheap to hold in memory, for that many series, where 0 is all.
// It is a day at most. The next page comes after its Through.
func (h *History) Page(after, through time.Time, series int) (*View, error) {
	const fewSeries, pageSamples, mostPages, bytesPerLogged = 16, 128 << 10, 64, 10
	within := between(after, through)
	part, samples := span{max(h.wal.first, h.sealedThrough()+1), h.held().last}, h.wal.bytes/bytesPerLogged
	groups := groupsOf(h.blocks)
	if i := slices.IndexFunc(groups, func(g group) bool { return g.overlaps(within) }); i >= 0 {
		part, samples = groups[i].span, 0
		for _, b := range groups[i].blocks {
			samples += b.samples
		}
	}
	if pages := min(1+samples/pageSamples, mostPages); pages > 1 && (series == 0 || series > fewSeries) {
		part.last = min(part.last, max(within.first, part.first)+(part.last-part.first)/int64(pages))
	}
	return h.view(span{within.first, min(within.last, part.last)})
}

func (h *History) view(within span) (v *View, err error) {
	if len(h.damaged) > 0 {
		_ = h.upkeep(h.held().last, h.repairBlocks) // Append tries again, and reports a failure.
	}
	v = &View{within: span{within.first, min(within.last, h.held().last)}, sealed: h.sealedThrough()}
	for _, g := range groupsOf(h.blocks) {
		if g.overlaps(v.within) {
			v.groups = append(v.groups, g)
		}
	}
	if v.within.last > v.sealed {
		v.known, v.backlog = maps.Clone(h.known), slices.Clone(h.backlog)
		v.logged = slices.Collect(maps.Values(h.wal.declared))
		v.log, err = h.wal.openSegments()
	}
	return v, err
}

// Empty reports whether history ends before the view begins.
func (v *View) Empty() bool { return v.within.first > v.within.last || v.within.last == always.first }

// Through is the end of a view that is not empty.
func (v *View) Through() time.Time { return time.UnixMilli(v.within.last) }

// Scan visits every readable sample of the named series, or of all. It stops early if ctx ends.
func (v *View) Scan(ctx context.Context, names []string, visit Visitor) {
	defer closeAll(v.log)
	names = slices.Sorted(slices.Values(names))
	v.scanBlocks(ctx, names, v.within, func(name string, t int64, value float64) { visit(name, time.UnixMilli(t), value) })
	if ctx.Err() != nil {
		return
	}
	unsealed := span{max(v.within.first, v.sealed+1), v.within.last}
	offer := func(name string, t int64, value float64) {
		if unsealed.contains(t) && wanted(names, name) {
			visit(name, time.UnixMilli(t), value)
		}
	}
	// What looks like damage here may be a round half written. Sealing finds the real kind.
	newWAL("").readSegments(v.log, v.known, offer, func(t int64) bool { return !unsealed.contains(t) })
	for _, r := range v.backlog {
		for _, p := range r.points {
			offer(p.Name, r.time, p.Value)
		}
	}
}

func (v *View) scanBlocks(ctx context.Context, names []string, within span, visit visitor) {
	for _, g := range v.groups {
		if ctx.Err() != nil || !g.overlaps(within) {
			continue
		}
		for _, dir := range readBlocks(g.blocks, names, within, visit) {
			_, err := os.Lstat(dir)
			v.Moved = v.Moved || errors.Is(err, os.ErrNotExist)
			v.damaged = append(v.damaged, dir)
		}
	}
}

// Damaged reports whether a scan met samples that it could not read.
func (v *View) Damaged() bool { return len(v.damaged) > 0 }

// Release ends a view, and has the next Append mend the blocks in which it met damage.
func (h *History) Release(v *View) {
	closeAll(v.log)
	for _, dir := range v.damaged {
		held := slices.ContainsFunc(h.blocks, func(b block) bool { return b.dir == dir })
		if held && !slices.Contains(h.damaged, dir) {
			h.damaged = append(h.damaged, dir)
		}
	}
}

// Names returns the series in the view's blocks and log, sorted.
func (v *View) Names() []string {
	names := map[string]bool{}
	for _, g := range v.groups {
		for _, b := range g.blocks {
			r := newBlockReader(b.dir)
			r.close()
			for name := range r.series {
				names[name] = true
			}
		}
	}
	for _, name := range v.logged {
		names[name] = true
	}
	return slices.Sorted(maps.Keys(names))
}
