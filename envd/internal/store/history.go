package store

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/wlog"
)

const (
	// A block is sealed when it would span a day, or hold more than is cheap to read back.
	blockSpan    = int64(24 * time.Hour / time.Millisecond)
	blockLogSize = 12 << 20
	// blockLogFiles seals one too: each start adds a file to the log, and reading opens them all.
	blockLogFiles = 100
	// blockGap also seals a block, so that its span measures samples held and not time away.
	blockGap = int64(2 * time.Hour / time.Millisecond)
	// maxBacklog is how many values wait in memory while the disk refuses them.
	maxBacklog = 50_000
	// retryAfter spaces out attempts to seal or repair, which are costly.
	retryAfter = int64(30 * time.Second / time.Millisecond)
)

// ErrNotLater is returned for a round dated no later than the newest stored one.
var ErrNotLater = errors.New("not later than the newest stored sample")

// Point is one observable's value in a round of samples.
type Point struct {
	Name  string
	Value float64
}

type round struct {
	time   int64
	points []Point
}

// History is a Prometheus TSDB folder: immutable blocks, and a log of what came after them.
//
// It is built from the TSDB's log, chunk and index packages and not from tsdb.DB, whose head
// keeps hours of samples in memory, panics in a goroutine of its own on a full disk, and
// deletes data to repair its log. A History belongs to one goroutine; see [View].
type History struct {
	// Retention is how much to hold. Time in which nothing was stored does not count.
	Retention time.Duration

	folder  *Folder
	dir     string
	blocks  []block
	damaged []string
	wal     *wal
	known   map[chunks.HeadSeriesRef]string
	backlog []round
	// importing is set while an Import is open.
	importing bool

	// failure is the last failed upkeep, not tried again during pause.
	failure error
	pause   span
}

// OpenHistory reads what the folder holds. Known names help to salvage a damaged log.
func (f *Folder) OpenHistory(retention time.Duration, known []string) (*History, error) {
	h := &History{Retention: retention, folder: f, dir: f.path(historyDir), known: map[chunks.HeadSeriesRef]string{}}
	h.wal = newWAL(filepath.Join(h.dir, "wal"))
	for _, name := range known {
		h.known[refOf(name)] = name
	}
	err := errors.Join(os.MkdirAll(h.dir, 0o700), removeScratch(h.dir), h.finishImport())
	if err != nil && isFull(err) {
		return h, nil
	} else if err != nil {
		return nil, err
	}
	if h.blocks, h.damaged, err = listBlocks(h.dir); err != nil {
		return nil, err
	}
	h.wal.bytes, err = h.readLog(always, func(_ string, t int64, _ float64) { h.wal.include(t) })
	return h, err
}

// Bounds returns the times of the oldest and newest samples. Both are zero if there are none.
func (h *History) Bounds() (oldest, newest time.Time) {
	held := h.held()
	if held.first > held.last {
		return time.Time{}, time.Time{}
	}
	return time.UnixMilli(held.first), time.UnixMilli(held.last)
}

func (h *History) held() span {
	held := span{h.wal.first, max(h.wal.last, h.sealedThrough())}
	if len(h.blocks) > 0 {
		held.first = min(held.first, h.blocks[0].first)
	}
	if len(h.backlog) > 0 {
		held = span{min(held.first, h.backlog[0].time), max(held.last, h.backlog[len(h.backlog)-1].time)}
	}
	return held
}

func (h *History) sealedThrough() int64 {
	last := always.first
	for _, b := range h.blocks {
		last = max(last, b.last)
	}
	return last
}

// Append stores a round, and keeps points. After any error but ErrNotLater the round waits
// in memory, and a later call stores it.
func (h *History) Append(t time.Time, points []Point) error {
	now := t.UnixMilli()
	if now <= h.held().last {
		return ErrNotLater
	}
	if len(points) > 0 {
		h.backlog = append(h.backlog, round{now, points})
		h.backlog = h.backlog[max(0, len(h.backlog)-maxBacklog/len(points)):]
	}
	return h.flush(now)
}

func (h *History) flush(now int64) error {
	if err := h.folder.CheckRoom(); err != nil {
		return err
	}
	if len(h.damaged) > 0 {
		if err := h.upkeep(now, h.repairBlocks); err != nil {
			return err
		}
	}
	for len(h.backlog) > 0 {
		next := h.backlog[0]
		if h.mustSealBefore(next.time) {
			if err := h.upkeep(now, h.seal); err != nil {
				return err
			}
		}
		if err := h.wal.append(next); err != nil {
			return err
		}
		h.backlog[0], h.backlog = round{}, h.backlog[1:]
	}
	return nil
}

func (h *History) mustSealBefore(t int64) bool {
	w := h.wal
	return w.damaged || !w.empty() && (t-w.first >= blockSpan || t-w.last > blockGap || w.bytes > blockLogSize || w.inherited >= blockLogFiles)
}

// upkeep runs a costly job, unless one has just failed.
func (h *History) upkeep(now int64, job func() error) error {
	if h.failure == nil || !h.pause.contains(now) {
		h.failure, h.pause = job(), span{now, now + retryAfter}
	}
	return h.failure
}

// Intact is false if the log's open file has been deleted, so that what is appended would be lost.
func (h *History) Intact() bool {
	if h.wal.writer == nil {
		return true
	}
	_, err := os.Lstat(wlog.SegmentName(h.wal.dir, h.wal.segment))
	return !errors.Is(err, os.ErrNotExist)
}

// Sync makes what is stored survive a loss of power.
func (h *History) Sync() error { return h.wal.sync() }

// Close stores any backlog if it can, and syncs.
func (h *History) Close() error {
	var err error
	if len(h.backlog) > 0 {
		err = h.flush(h.held().last)
	}
	return errors.Join(err, h.wal.sync(), h.wal.close())
}
