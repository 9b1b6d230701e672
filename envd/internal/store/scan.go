package store

import (
	"context"
	"slices"
	"time"
)

// Visitor receives samples. Those of one series arrive oldest first.
type Visitor func(name string, t time.Time, v float64)

func (visit Visitor) inMilliseconds(name string, t int64, v float64) {
	visit(name, time.UnixMilli(t), v)
}

// between is the range later than after, up to and including through. A zero after is no bound.
func between(after, through time.Time) span {
	if after.IsZero() {
		return span{always.first, through.UnixMilli()}
	}
	return span{after.UnixMilli() + 1, through.UnixMilli()}
}

// Scan visits the readable samples later than after, up to and including through.
// Damage that it meets is repaired by the next Append.
func (h *History) Scan(after, through time.Time, visit Visitor) error {
	sealed := h.Sealed(after, through)
	sealed.Scan(context.Background(), visit)
	h.Repair(sealed)
	within := between(after, through)
	if _, err := h.readLog(within, visit.inMilliseconds); err != nil {
		return err
	}
	for _, r := range h.backlog {
		for _, p := range r.points {
			if within.contains(r.time) {
				visit.inMilliseconds(p.Name, r.time, p.Value)
			}
		}
	}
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

// Sealed is the immutable part of history. Another goroutine may read it while sampling goes on.
type Sealed struct {
	blocks  []block
	within  span
	damaged []string
}

// Sealed returns the blocks that hold samples later than after, up to and including through.
func (h *History) Sealed(after, through time.Time) *Sealed {
	s := &Sealed{within: between(after, through)}
	if len(h.damaged) > 0 {
		_ = h.upkeep(s.within.last, h.repairBlocks) // Append tries again, and reports a failure.
	}
	for _, b := range h.blocks {
		if b.overlaps(s.within) {
			s.blocks = append(s.blocks, b)
		}
	}
	return s
}

// Blocks says how much there is to read. A block holds a day at most.
func (s *Sealed) Blocks() int { return len(s.blocks) }

// Through is the time after which History.Scan must take over. It needs at least one block.
func (s *Sealed) Through() time.Time {
	return time.UnixMilli(min(s.blocks[len(s.blocks)-1].last, s.within.last))
}

// Scan visits every readable sample, and stops between blocks if ctx ends.
func (s *Sealed) Scan(ctx context.Context, visit Visitor) {
	for _, b := range s.blocks {
		if ctx.Err() != nil {
			return
		}
		if readBlock(b.dir, s.within, visit.inMilliseconds) != nil {
			s.damaged = append(s.damaged, b.dir)
		}
	}
}

// Repair has the next Append mend the blocks in which a finished scan met damage.
func (h *History) Repair(s *Sealed) {
	for _, dir := range s.damaged {
		if !slices.Contains(h.damaged, dir) {
			h.damaged = append(h.damaged, dir)
		}
	}
}
