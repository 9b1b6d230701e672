package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/oklog/ulid/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/index"
)

// nameLabel is the only label of a series. Its value is the observable's name.
const nameLabel = "__name__"

// span is a closed range of Unix milliseconds.
type span struct{ first, last int64 }

// always covers any time that a clock can show, and leaves room for arithmetic.
var always = span{-1 << 61, 1 << 61}

func (s span) contains(t int64) bool    { return s.first <= t && t <= s.last }
func (s span) overlaps(other span) bool { return s.first <= other.last && other.first <= s.last }

// visitor receives samples. Those of one series arrive oldest first.
type visitor func(name string, t int64, v float64)

// block is an immutable folder of history in Prometheus's block format.
type block struct {
	dir string
	span
}

// blockMeta is the block's meta.json. MaxTime is exclusive.
type blockMeta struct {
	ULID    ulid.ULID `json:"ulid"`
	MinTime int64     `json:"minTime"`
	MaxTime int64     `json:"maxTime"`
	Stats   struct {
		NumSamples int `json:"numSamples"`
		NumSeries  int `json:"numSeries"`
		NumChunks  int `json:"numChunks"`
	} `json:"stats"`
	Compaction struct {
		Level   int         `json:"level"`
		Sources []ulid.ULID `json:"sources"`
	} `json:"compaction"`
	Version int `json:"version"`
}

// listBlocks returns the blocks in dir, oldest first, and the folders of those that do not open.
func listBlocks(dir string) (blocks []block, damaged []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		if _, err := ulid.ParseStrict(entry.Name()); err != nil {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if b, err := openBlock(path); err == nil {
			blocks = append(blocks, b)
		} else {
			damaged = append(damaged, path)
		}
	}
	sortBlocks(blocks)
	return blocks, damaged, nil
}

func sortBlocks(blocks []block) {
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(a.first, b.first) })
}

func openBlock(dir string) (block, error) {
	data, err := os.ReadFile(filepath.Join(dir, "meta.json"))
	if err != nil {
		return block{}, err
	}
	var meta blockMeta
	if err := json.Unmarshal(data, &meta); err != nil {
		return block{}, err
	}
	if meta.MaxTime <= meta.MinTime {
		return block{}, errors.New("meta.json has no time range")
	}
	err = withReaders(dir, func(*index.Reader, *chunks.Reader) error { return nil })
	return block{dir, span{meta.MinTime, meta.MaxTime - 1}}, err
}

// readBlock visits every readable sample in the range. An error means that some were not readable.
func readBlock(dir string, within span, visit visitor) error {
	return withReaders(dir, func(ir *index.Reader, cr *chunks.Reader) error {
		key, value := index.AllPostingsKey()
		postings, err := ir.Postings(context.Background(), key, value)
		if err != nil {
			return err
		}
		var damage error
		for postings.Next() {
			damage = cmp.Or(readSeries(ir, cr, postings.At(), within, visit), damage)
		}
		return cmp.Or(damage, postings.Err())
	})
}

func readSeries(ir *index.Reader, cr *chunks.Reader, ref storage.SeriesRef, within span, visit visitor) (damage error) {
	builder := labels.NewScratchBuilder(1)
	var metas []chunks.Meta
	if err := ir.Series(ref, &builder, &metas); err != nil {
		return err
	}
	name := builder.Labels().Get(nameLabel)
	var samples chunkenc.Iterator
	for _, meta := range metas {
		if !within.overlaps(span{meta.MinTime, meta.MaxTime}) {
			continue
		}
		chunk, _, err := cr.ChunkOrIterable(meta)
		if err != nil {
			damage = err
			continue
		}
		for samples = chunk.Iterator(samples); samples.Next() == chunkenc.ValFloat; {
			if t, v := samples.At(); within.contains(t) {
				visit(name, t, v)
			}
		}
		damage = cmp.Or(damage, samples.Err())
	}
	return damage
}

// withReaders maps a block's files for the length of one call, so that history costs no
// resident memory. A file that shrinks or fails under the mapping raises SIGBUS, and the
// readers panic on some malformed lengths; both come back as errors.
func withReaders(dir string, use func(*index.Reader, *chunks.Reader) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading %s: %v", dir, cause)
		}
	}()
	ir, err := index.NewFileReader(filepath.Join(dir, "index"), index.DecodePostingsRaw)
	if err != nil {
		return err
	}
	defer func() { _ = ir.Close() }()
	cr, err := chunks.NewDirReader(filepath.Join(dir, "chunks"), nil)
	if err != nil {
		return err
	}
	defer func() { _ = cr.Close() }()
	return use(ir, cr)
}
