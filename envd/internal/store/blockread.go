package store

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/index"
)

// blockReader maps a block's files until it is closed, so that history costs no lasting memory.
type blockReader struct {
	dir    string
	index  *index.Reader
	chunks *chunks.Reader
	// series has the chunks of each readable series.
	series map[string][]chunks.Meta
	// damage is the first reason why something could not be read.
	damage error
}

func newBlockReader(dir string) *blockReader {
	r := &blockReader{dir: dir, series: map[string][]chunks.Meta{}}
	r.try(func() (err error) {
		if r.index, err = index.NewFileReader(filepath.Join(dir, "index"), index.DecodePostingsRaw); err != nil {
			return err
		}
		if r.chunks, err = chunks.NewDirReader(filepath.Join(dir, "chunks"), nil); err != nil {
			return err
		}
		return r.listSeries()
	})
	return r
}

// try notes a failure as damage. A file that shrinks or fails under the mapping raises SIGBUS,
// and the readers panic on some malformed lengths.
func (r *blockReader) try(read func() error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			r.damage = cmp.Or(r.damage, fmt.Errorf("reading %s: %v", r.dir, cause))
		}
	}()
	err := read()
	r.damage = cmp.Or(r.damage, err)
}

func (r *blockReader) listSeries() (damage error) {
	key, value := index.AllPostingsKey()
	postings, err := r.index.Postings(context.Background(), key, value)
	if err != nil {
		return err
	}
	builder := labels.NewScratchBuilder(1)
	for postings.Next() {
		var metas []chunks.Meta
		if err := r.index.Series(postings.At(), &builder, &metas); err != nil {
			damage = err
			continue
		}
		r.series[strings.Clone(builder.Labels().Get(nameLabel))] = metas
	}
	return cmp.Or(damage, postings.Err())
}

// held is the range of the samples that the index lists.
func (r *blockReader) held() span {
	held := span{always.last, always.first}
	for _, metas := range r.series {
		for _, meta := range metas {
			held = span{min(held.first, meta.MinTime), max(held.last, meta.MaxTime)}
		}
	}
	return held
}

type sample struct {
	t int64
	v float64
}

// appendSeries adds the readable samples of one series that lie in the range.
func (r *blockReader) appendSeries(samples []sample, name string, within span) []sample {
	var it chunkenc.Iterator
	for _, meta := range r.series[name] {
		if !within.overlaps(span{meta.MinTime, meta.MaxTime}) {
			continue
		}
		r.try(func() error {
			chunk, _, err := r.chunks.ChunkOrIterable(meta)
			if err != nil {
				return err
			}
			for it = chunk.Iterator(it); it.Next() == chunkenc.ValFloat; {
				if t, v := it.At(); within.contains(t) {
					samples = append(samples, sample{t, v})
				}
			}
			return it.Err()
		})
	}
	return samples
}

func (r *blockReader) close() {
	if r.index != nil {
		_ = r.index.Close()
	}
	if r.chunks != nil {
		_ = r.chunks.Close()
	}
}

// readBlocks visits the readable samples of the named series, or of all, in blocks that may
// overlap. Each time of a series comes once, in order. It returns the blocks that have damage.
func readBlocks(blocks []block, names []string, within span, visit visitor) (damaged []string) {
	var readers []*blockReader
	var present []string
	for _, b := range blocks {
		r := newBlockReader(b.dir)
		defer r.close()
		readers = append(readers, r)
		for name := range r.series {
			if wanted(names, name) {
				present = append(present, name)
			}
		}
	}
	slices.Sort(present)
	var samples []sample
	for _, name := range slices.Compact(present) {
		samples = samples[:0]
		for _, r := range readers {
			samples = r.appendSeries(samples, name, within)
		}
		if len(readers) > 1 {
			slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.t, b.t) })
			samples = slices.CompactFunc(samples, func(a, b sample) bool { return a.t == b.t })
		}
		for _, s := range samples {
			visit(name, s.t, s.v)
		}
	}
	for _, r := range readers {
		if r.damage != nil {
			damaged = append(damaged, r.dir)
		}
	}
	return damaged
}

// wanted takes sorted names, of which none means all.
func wanted(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found || len(names) == 0
}
