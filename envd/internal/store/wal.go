package store

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/record"
	"github.com/prometheus/prometheus/tsdb/wlog"
	"github.com/prometheus/prometheus/util/compression"
)

const segmentBytes = 1 << 20

// wal holds the samples that are not yet in a block, in Prometheus's write-ahead log format.
type wal struct {
	dir string
	// declared are the series that the log names. Prometheus drops a series' earlier
	// samples if it is named twice.
	declared map[chunks.HeadSeriesRef]string
	bytes    int
	// inherited counts the files that the log had when it was read.
	inherited int
	span
	// damaged is set when part of the log is unreadable.
	damaged bool

	writer *wlog.WL
	// segment and offset are the end of the last whole round; torn is set when a write failed after it.
	segment, offset int
	torn            bool

	buffer  []byte
	samples []record.RefSample
}

func newWAL(dir string) *wal {
	return &wal{dir: dir, declared: map[chunks.HeadSeriesRef]string{}, span: span{always.last, always.first}}
}

// refOf derives a series' number from its name, so that its samples can still be told apart
// when the record that names it is damaged. Prometheus allows five bytes.
func refOf(name string) chunks.HeadSeriesRef {
	return chunks.HeadSeriesRef(xxhash.Sum64String(name)>>25 + 1)
}

func (w *wal) empty() bool { return w.first > w.last }

func (w *wal) include(t int64) { w.span = span{min(w.first, t), max(w.last, t)} }

// append hands a round to the kernel, after which it survives the death of the process.
func (w *wal) append(r round) error {
	if err := w.open(); err != nil {
		return err
	}
	var fresh []record.RefSeries
	w.samples = w.samples[:0]
	for _, p := range r.points {
		ref := refOf(p.Name)
		if _, ok := w.declared[ref]; !ok {
			fresh = append(fresh, record.RefSeries{Ref: ref, Labels: labels.FromStrings(nameLabel, p.Name)})
		}
		w.samples = append(w.samples, record.RefSample{Ref: ref, T: r.time, V: p.Value})
	}
	var encoder record.Encoder
	w.buffer = encoder.Samples(w.samples, w.buffer[:0])
	records := [][]byte{w.buffer}
	if len(fresh) > 0 {
		records = [][]byte{encoder.Series(fresh, nil), w.buffer}
	}
	err := w.writer.Log(records...)
	if err == nil {
		err = w.markEnd() // It lists the folder, so it can fail too. The round is then written again.
	}
	if err != nil {
		w.torn = true
		return errors.Join(err, w.cutTornEnd())
	}
	for _, s := range fresh {
		w.declared[s.Ref] = s.Labels.Get(nameLabel)
	}
	w.bytes += len(w.buffer)
	w.include(r.time)
	return nil
}

func (w *wal) open() (err error) {
	if w.torn {
		if err := w.close(); err != nil {
			return err
		}
	}
	if w.writer != nil {
		return nil
	}
	if w.writer, err = wlog.NewSize(slog.New(slog.DiscardHandler), nil, w.dir, segmentBytes, compression.None); err != nil {
		return err
	}
	if err = w.markEnd(); err != nil {
		// With no end marked, a failed write would be cut at the wrong place.
		err, w.writer = errors.Join(err, w.writer.Close()), nil
	}
	return err
}

func (w *wal) markEnd() error {
	segment, offset, err := w.writer.LastSegmentAndOffset()
	if err == nil {
		w.segment, w.offset = segment, offset
	}
	return err
}

// cutTornEnd removes what a failed write left behind, which readers would take for damage.
func (w *wal) cutTornEnd() error {
	if err := os.Remove(wlog.SegmentName(w.dir, w.segment+1)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.Truncate(wlog.SegmentName(w.dir, w.segment), int64(w.offset))
}

func (w *wal) sync() error {
	if w.writer == nil {
		return nil
	}
	// The writer syncs only its present file. It leaves the one before to a goroutine, and never
	// syncs those of a daemon that was killed, nor the folder entries by which files are found.
	files, err := w.openSegments()
	defer closeAll(files)
	err = errors.Join(err, w.writer.Sync())
	for _, earlier := range files[:max(len(files)-1, 0)] {
		err = errors.Join(err, earlier.Sync())
	}
	return errors.Join(err, syncDir(w.dir), syncDir(filepath.Dir(w.dir)))
}

// close can fail on a full disk, since the writer pads its last page. It can then be called again.
// The writer does not report a failure to sync.
func (w *wal) close() error {
	if w.writer == nil {
		return nil
	}
	if err := w.writer.Close(); err != nil {
		w.torn = true
		return errors.Join(err, w.cutTornEnd())
	}
	w.writer = nil
	if !w.torn {
		return nil
	}
	w.torn = false
	return w.cutTornEnd()
}
