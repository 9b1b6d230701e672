package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"homeostat/internal/series"
)

const (
	// Imported blocks gather in stagingDir. Renaming it to committedDir is the moment of import:
	// after a crash the first is deleted, and the second is moved into history.
	stagingDir   = "import" + scratchSuffix
	committedDir = "import"
	// coveredGap is the longest time between two stored samples that leaves no room for an imported one.
	coveredGap = int64(15 * time.Minute / time.Millisecond)
)

// Import adds samples to history, all or none. It only ever adds blocks.
type Import struct {
	// Room says which samples may be staged.
	Room Room

	dir    string
	before *View
	staged []block
}

// BeginImport seals the log, so that all which an import can meet is in blocks.
// Every import must be ended with EndImport.
func (h *History) BeginImport(now time.Time) (*Import, error) {
	if h.importing {
		return nil, errors.New("another import is under way; try again when it has finished")
	}
	if err := errors.Join(h.folder.CheckRoom(), h.finishImport()); err != nil {
		return nil, err
	}
	if !h.wal.empty() || len(h.backlog) > 0 {
		if err := h.sealAll(now.UnixMilli()); err != nil {
			return nil, err
		}
	}
	before, err := h.view(always)
	if err != nil {
		return nil, err
	}
	im := &Import{dir: filepath.Join(h.dir, stagingDir), before: before}
	im.Room = Room{Before: now.UnixMilli(), Retention: h.Retention.Milliseconds()}
	for _, g := range before.groups {
		im.Room.Held = append(im.Room.Held, Stretch{g.first, g.last})
	}
	if err := errors.Join(os.RemoveAll(im.dir), os.Mkdir(im.dir, 0o700)); err != nil {
		return nil, err
	}
	h.importing = true
	return im, nil
}

// Stage writes one piece of a [Plan], less what history already covers, and returns how many
// samples of each series that leaves. It may run beside the goroutine that owns the history.
func (im *Import) Stage(ctx context.Context, piece []series.History) ([]int, error) {
	for _, s := range piece {
		if len(s.Times) == 0 || len(s.Times) != len(s.Values) || !slices.IsSorted(s.Times) || s.Times[len(s.Times)-1] >= im.Room.Before {
			return nil, fmt.Errorf("the samples of %s are out of order or range", s.Name)
		}
	}
	covered := im.covered(ctx, piece)
	if im.before.Moved {
		return nil, errHistoryMoved
	}
	b, added := newBuilder(), make([]int, len(piece))
	for i, s := range piece {
		earlier := b.samples
		for j, t := range s.Times {
			if v := s.Values[j]; !covered[i][j] && !math.IsNaN(v) && !math.IsInf(v, 0) {
				b.add(s.Name, t, v)
			}
		}
		added[i] = b.samples - earlier
	}
	if b.samples == 0 || ctx.Err() != nil {
		return added, ctx.Err()
	}
	written, err := b.write(im.dir)
	if err == nil {
		im.staged = append(im.staged, written)
	}
	return added, err
}

var errHistoryMoved = errors.New("history or the clock changed during the import; run it again")

// covered marks the samples that coincide with a stored one, or fall between two close ones.
func (im *Import) covered(ctx context.Context, piece []series.History) [][]bool {
	type cursor struct {
		series, next int
		previous     int64
	}
	covered, cursors := make([][]bool, len(piece)), map[string]*cursor{}
	within, names := span{always.last, always.first}, []string{}
	for i, s := range piece {
		covered[i], cursors[s.Name] = make([]bool, len(s.Times)), &cursor{series: i, previous: always.first}
		within = span{min(within.first, s.Times[0]-coveredGap), max(within.last, s.Times[len(s.Times)-1]+coveredGap)}
		names = append(names, s.Name)
	}
	slices.Sort(names)
	im.before.scanBlocks(ctx, names, within, func(name string, stored int64, _ float64) {
		c := cursors[name]
		for times := piece[c.series].Times; c.next < len(times) && times[c.next] <= stored; c.next++ {
			covered[c.series][c.next] = times[c.next] == stored || stored-c.previous <= coveredGap
		}
		c.previous = stored
	})
	return covered
}

// CommitImport makes what was staged part of history, and reports whether there was anything.
// If so, the checkpoint is outdated, whatever the error.
func (h *History) CommitImport(im *Import) (changed bool, err error) {
	if len(im.staged) == 0 {
		return false, nil
	}
	// The log is read only from the end of the last block, which must not move past any of it.
	unsealed := h.wal.first
	if len(h.backlog) > 0 {
		unsealed = min(unsealed, h.backlog[0].time)
	}
	if slices.ContainsFunc(im.staged, func(b block) bool { return b.last >= unsealed }) {
		return false, errHistoryMoved
	}
	if err := errors.Join(h.folder.CheckRoom(), h.folder.Outdate()); err != nil {
		return false, err
	}
	if err := rename(im.dir, filepath.Join(h.dir, committedDir)); err != nil {
		return false, err
	}
	return true, h.finishImport()
}

// EndImport discards whatever was not committed.
func (h *History) EndImport(im *Import) {
	_ = os.RemoveAll(im.dir) // The next import, or start, tries again.
	h.Release(im.before)
	h.importing = false
}

// finishImport moves the blocks of a committed import into history.
func (h *History) finishImport() error {
	dir := filepath.Join(h.dir, committedDir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { sortBlocks(h.blocks) }()
	for _, entry := range entries {
		home := filepath.Join(h.dir, entry.Name())
		if err := os.Rename(filepath.Join(dir, entry.Name()), home); err != nil {
			return err
		}
		if b, err := openBlock(home); err == nil {
			h.blocks = append(h.blocks, b)
		} else {
			h.damaged = append(h.damaged, home)
		}
	}
	return errors.Join(syncDir(h.dir), os.Remove(dir))
}
