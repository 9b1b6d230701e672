package store

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/encoding"
	"github.com/prometheus/prometheus/tsdb/record"
	"github.com/prometheus/prometheus/tsdb/wlog"
)

// The log's framing: records are cut into fragments that never cross a page,
// and a fragment's first byte says which part of its record it is.
const (
	pageBytes      = 32 << 10
	fragmentWhole  = 1
	fragmentMiddle = 3
	fragmentLast   = 4
)

// walReader reads a log past any damage. Prometheus's own repair deletes everything after it.
type walReader struct {
	wal *wal
	// known names series whose naming record may have been lost.
	known map[chunks.HeadSeriesRef]string
	visit visitor
	// skip, if set, is given the time of each round, and spares the reading of those that are not wanted.
	skip    func(t int64) bool
	decoder record.Decoder
	samples []record.RefSample
}

// read visits every readable sample, notes the series that the log names and whether it is
// damaged, and returns its size.
func (w *wal) read(known map[chunks.HeadSeriesRef]string, visit visitor) (size int, err error) {
	files, err := w.openSegments()
	defer closeAll(files)
	w.inherited = len(files)
	return w.readSegments(files, known, visit, nil), err
}

// openSegments returns the log's files, which stay readable if the log is sealed and removed.
func (w *wal) openSegments() (files []*os.File, err error) {
	entries, err := os.ReadDir(w.dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	previous := -1
	for _, entry := range entries {
		number, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		file, err := os.Open(filepath.Join(w.dir, entry.Name()))
		if err != nil {
			closeAll(files)
			return nil, err
		}
		w.damaged = w.damaged || number != previous+1
		previous, files = number, append(files, file)
	}
	return files, nil
}

func (w *wal) readSegments(files []*os.File, known map[chunks.HeadSeriesRef]string, visit visitor, skip func(int64) bool) (size int) {
	r := walReader{wal: w, known: known, visit: visit, skip: skip, decoder: record.NewDecoder(nil, slog.New(slog.DiscardHandler))}
	var data bytes.Buffer
	for _, file := range files {
		if info, err := file.Stat(); err == nil {
			data.Grow(int(info.Size()) + pageBytes)
		}
		if _, err := data.ReadFrom(io.NewSectionReader(file, 0, math.MaxInt64)); err != nil {
			w.damaged = true
		}
		size += data.Len()
		// A kill can cut the padding of the last page short, which the reader would take for damage.
		data.Write(make([]byte, (pageBytes-data.Len()%pageBytes)%pageBytes))
		r.segment(data.Bytes())
		data.Reset()
	}
	return size
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// segment reads records until one fails, then starts again at the next page.
func (r *walReader) segment(data []byte) {
	if len(data) > 0 && data[0] == 0 {
		r.wal.damaged = true // Zeros pad the end of a page. They never start one.
	}
	for resumed := false; len(data) > 0; resumed = true {
		if resumed && data[0] == fragmentMiddle {
			data = data[min(pageBytes, len(data)):]
			continue
		}
		// The tail of a lost record is relabelled so that the reader can step over it.
		orphan := resumed && data[0] == fragmentLast
		if orphan {
			data[0] = fragmentWhole
		}
		reader := wlog.NewReader(bytes.NewReader(data))
		var good int64
		for ; reader.Next(); orphan = false {
			if good = reader.Offset(); !orphan {
				r.record(reader.Record())
			}
		}
		if reader.Err() == nil {
			return
		}
		r.wal.damaged = true
		data = data[min(int(good/pageBytes+1)*pageBytes, len(data)):]
	}
}

func (r *walReader) record(data []byte) {
	var err error
	switch r.decoder.Type(data) {
	case record.Series:
		err = r.series(data[1:])
	case record.Samples:
		// A record is one round. It begins with its first sample's series and time.
		if fields := (encoding.Decbuf{B: data[1:]}); r.skip != nil {
			if _, t := fields.Be64(), fields.Be64int64(); fields.Err() == nil && r.skip(t) {
				return
			}
		}
		r.samples, err = r.decoder.Samples(data, r.samples[:0])
		for _, s := range r.samples {
			r.sample(s)
		}
	default:
		r.wal.damaged = true
	}
	if err != nil {
		r.wal.damaged = true
	}
}

// series notes the names in a record. Prometheus's decoder believes counts and lengths that reach past
// the record's end, and then runs out of memory or panics.
func (r *walReader) series(body []byte) error {
	for fields := (encoding.Decbuf{B: body}); fields.Len() > 0; {
		ref, name := chunks.HeadSeriesRef(fields.Be64()), ""
		for left := fields.Uvarint64(); left > 0 && fields.Err() == nil; left-- {
			if label, value := nextText(&fields), nextText(&fields); string(label) == nameLabel {
				name = string(value)
			}
		}
		if fields.Err() != nil {
			return fields.Err()
		}
		r.wal.declared[ref] = name
	}
	return nil
}

func nextText(fields *encoding.Decbuf) []byte {
	length := fields.Uvarint64()
	if length > uint64(fields.Len()) {
		fields.E = encoding.ErrInvalidSize
		return nil
	}
	text := fields.B[:length]
	fields.B = fields.B[length:]
	return text
}

func (r *walReader) sample(s record.RefSample) {
	name, ok := r.wal.declared[s.Ref]
	if !ok {
		r.wal.damaged = true
		name, ok = r.known[s.Ref]
	}
	if ok {
		r.visit(name, s.T, s.V)
	}
}
