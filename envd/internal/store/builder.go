package store

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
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

	"homeostat/internal/state/atomicfile"
)

const (
	// samplesPerChunk is also how much of one series a damaged byte can cost.
	samplesPerChunk = 240
	// chunkFileBytes is reserved on disk while a chunk file is written. The default is 512 MiB.
	chunkFileBytes = 1 << 20
	// scratchSuffix marks folders that are half written or half deleted.
	scratchSuffix = ".tmp"
)

// builder compresses samples in memory and writes them as one block.
type builder struct {
	series  map[string]*builtSeries
	samples int
	span
}

type builtSeries struct {
	chunks   []chunks.Meta
	appender chunkenc.Appender
}

func newBuilder() *builder {
	return &builder{series: map[string]*builtSeries{}, span: span{always.last, always.first}}
}

// add takes a sample, unless its series already has one as late.
func (b *builder) add(name string, t int64, v float64) {
	s := b.series[name]
	if s == nil {
		s = &builtSeries{}
		b.series[name] = s
	} else if t <= s.chunks[len(s.chunks)-1].MaxTime {
		return
	}
	if s.appender == nil || s.chunks[len(s.chunks)-1].Chunk.NumSamples() == samplesPerChunk {
		chunk := chunkenc.NewXORChunk()
		s.appender, _ = chunk.Appender() // Fails only when it must decode existing samples.
		s.chunks = append(s.chunks, chunks.Meta{Chunk: chunk, MinTime: t})
	}
	s.appender.Append(0, t, v)
	s.chunks[len(s.chunks)-1].MaxTime = t
	b.samples++
	b.span = span{min(b.first, t), max(b.last, t)}
}

// write makes a block in parent, whole or not at all.
func (b *builder) write(parent string) (block, error) {
	id := ulid.Make()
	dir := filepath.Join(parent, id.String())
	scratch := dir + scratchSuffix
	names := slices.Sorted(maps.Keys(b.series))
	steps := []func() error{
		func() error { return os.Mkdir(scratch, 0o700) },
		func() error { return b.writeChunks(scratch, names) },
		func() error { return b.writeIndex(scratch, names) },
		func() error { return b.writeMeta(scratch, id) },
		func() error { return rename(scratch, dir) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return block{}, errors.Join(err, os.RemoveAll(scratch))
		}
	}
	return block{dir, b.span, b.samples}, nil
}

func (b *builder) writeChunks(dir string, names []string) (err error) {
	// Each of Prometheus's two writers takes buffers as large as the rest of the daemon.
	// Handing them back at once keeps them from adding up, or staying resident for a day.
	defer debug.FreeOSMemory()
	w, err := chunks.NewWriter(filepath.Join(dir, "chunks"), chunks.WithSegmentSize(chunkFileBytes))
	if err != nil {
		return err
	}
	for _, name := range names {
		metas := b.series[name].chunks
		if err := w.WriteChunks(metas...); err != nil {
			return errors.Join(err, w.Close())
		}
		for i := range metas {
			metas[i].Chunk = nil
		}
	}
	return w.Close()
}

func (b *builder) writeIndex(dir string, names []string) error {
	defer debug.FreeOSMemory()
	w, err := index.NewWriter(context.Background(), filepath.Join(dir, "index"))
	if err != nil {
		return err
	}
	for _, symbol := range slices.Sorted(slices.Values(append([]string{nameLabel}, names...))) {
		if err := w.AddSymbol(symbol); err != nil {
			return errors.Join(err, w.Close())
		}
	}
	for i, name := range names {
		if err := w.AddSeries(storage.SeriesRef(i), labels.FromStrings(nameLabel, name), b.series[name].chunks...); err != nil {
			return errors.Join(err, w.Close())
		}
	}
	return w.Close()
}

func (b *builder) writeMeta(dir string, id ulid.ULID) error {
	meta := blockMeta{ULID: id, MinTime: b.first, MaxTime: b.last + 1, Version: 1}
	meta.Stats.NumSamples, meta.Stats.NumSeries = b.samples, len(b.series)
	for _, s := range b.series {
		meta.Stats.NumChunks += len(s.chunks)
	}
	meta.Compaction.Level, meta.Compaction.Sources = 1, []ulid.ULID{id}
	data, err := json.MarshalIndent(meta, "", "\t")
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, "meta.json"), data, 0o600)
}
