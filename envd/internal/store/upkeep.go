package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// FutureTolerance is how far ahead of the clock history may lie before it is set aside.
const FutureTolerance = 24 * time.Hour

// seal turns the log into a block, and prunes. A damaged log is set aside afterwards.
func (h *History) seal() error {
	if err := h.wal.close(); err != nil {
		return err
	}
	b := newBuilder()
	if _, err := h.readLog(always, b.add); err != nil {
		return err
	}
	if err := h.addBlock(b); err != nil {
		return err
	}
	dispose := removeWhole
	if h.wal.damaged {
		dispose = h.folder.setAsideDamaged
	}
	if err := dispose(h.wal.dir); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	h.wal = newWAL(h.wal.dir)
	return errors.Join(os.Mkdir(h.wal.dir, 0o700), h.prune())
}

func (h *History) addBlock(b *builder) error {
	if b.samples == 0 {
		return nil
	}
	written, err := b.write(h.dir)
	if err != nil {
		return err
	}
	h.blocks = append(h.blocks, written)
	sortBlocks(h.blocks)
	return nil
}

// copyBlock adds to history what is readable in dir within the range.
func (h *History) copyBlock(dir string, within span) error {
	b := newBuilder()
	readBlocks([]block{{dir: dir}}, nil, within, b.add) // The caller keeps the original, with whatever was not readable.
	return h.addBlock(b)
}

// prune deletes the oldest blocks while the others still hold the whole retention.
// It never consults the clock.
func (h *History) prune() error {
	groups := groupsOf(h.blocks)
	var held int64
	for _, g := range groups {
		held += g.last - g.first
	}
	for _, oldest := range groups {
		if held -= oldest.last - oldest.first; held < max(h.Retention.Milliseconds(), 1) {
			break
		}
		for _, b := range oldest.blocks {
			if err := removeWhole(b.dir); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			h.forget(b.dir)
		}
	}
	return nil
}

// repairBlocks replaces each damaged block by its readable part, and sets the original aside.
func (h *History) repairBlocks() error {
	for len(h.damaged) > 0 {
		dir := h.damaged[0]
		if err := h.copyBlock(dir, always); err != nil {
			return err
		}
		if err := h.folder.setAsideDamaged(dir); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		h.forget(dir)
		h.damaged = h.damaged[1:]
	}
	return nil
}

func (h *History) forget(dir string) {
	h.blocks = slices.DeleteFunc(h.blocks, func(b block) bool { return b.dir == dir })
}

// SetAsideFuture moves samples later than now out of history, if any lie more than
// FutureTolerance ahead, and reports whether it did.
func (h *History) SetAsideFuture(now time.Time) (bool, error) {
	t := now.UnixMilli()
	if h.held().last <= t+FutureTolerance.Milliseconds() {
		return false, nil
	}
	err := h.upkeep(t, func() error {
		if err := h.sealAll(t); err != nil {
			return err
		}
		for _, b := range slices.Clone(h.blocks) {
			if b.last <= t {
				continue
			}
			if err := h.copyBlock(b.dir, span{always.first, t - 1}); err != nil {
				return err
			}
			if err := moveInto(h.folder.path(futureDir), b.dir, filepath.Base(b.dir)); err != nil {
				return err
			}
			h.forget(b.dir)
		}
		return nil
	})
	return err == nil, err
}

// sealAll leaves every sample in a block.
func (h *History) sealAll(now int64) error {
	h.failure = nil
	if err := h.flush(now); err != nil {
		return err
	}
	return h.seal()
}

// RecallFuture brings back samples that were set aside, if the clock has since leapt over
// them: it was the clock that was wrong then, and not the history. It reports whether it did.
func (h *History) RecallFuture(now time.Time) (bool, error) {
	t := now.UnixMilli()
	leapt := span{h.held().last + 1, t - 1}
	if leapt.last-leapt.first < blockGap {
		return false, nil
	}
	blocks, _, err := listBlocks(h.folder.path(futureDir))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return false, err
	}
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return !b.overlaps(leapt) })
	if len(blocks) == 0 {
		return false, nil
	}
	if err := h.sealAll(t); err != nil {
		return false, err
	}
	for _, b := range blocks {
		if err := h.recall(b, leapt); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (h *History) recall(b block, leapt span) error {
	if !leapt.contains(b.first) || !leapt.contains(b.last) {
		return h.copyBlock(b.dir, leapt)
	}
	home := filepath.Join(h.dir, filepath.Base(b.dir))
	if err := rename(b.dir, home); err != nil {
		return err
	}
	h.blocks = append(h.blocks, block{home, b.span, b.samples})
	sortBlocks(h.blocks)
	return nil
}
