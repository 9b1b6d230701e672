package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/oklog/ulid/v2"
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
	// samples is only an estimate, since nothing vouches for it.
	samples int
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

// readMeta takes a block's word for its range.
func readMeta(dir string) (block, error) {
	data, err := os.ReadFile(filepath.Join(dir, "meta.json"))
	if err != nil {
		return block{}, err
	}
	var meta blockMeta
	if err := json.Unmarshal(data, &meta); err != nil {
		return block{}, err
	}
	return block{dir, span{meta.MinTime, meta.MaxTime - 1}, meta.Stats.NumSamples}, nil
}

func openBlock(dir string) (block, error) {
	b, err := readMeta(dir)
	if err != nil {
		return block{}, err
	}
	r := newBlockReader(dir)
	r.close()
	// Only the index has checksums. A wrong range would prune sound blocks, or hide the log.
	if r.damage == nil && r.held() != b.span {
		return block{}, errors.New("meta.json and the index differ on the time range")
	}
	return b, r.damage
}

// group is blocks that overlap, as an imported one may with one that was sampled here.
type group struct {
	blocks []block
	span
}

// groupsOf takes sorted blocks. The groups do not overlap.
func groupsOf(blocks []block) []group {
	var groups []group
	for _, b := range blocks {
		if len(groups) == 0 || !groups[len(groups)-1].overlaps(b.span) {
			groups = append(groups, group{span: b.span})
		}
		g := &groups[len(groups)-1]
		g.blocks, g.last = append(g.blocks, b), max(g.last, b.last)
	}
	return groups
}
