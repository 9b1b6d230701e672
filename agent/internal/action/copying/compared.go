package copying

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
)

const (
	// minRememberedBytes is the size below which reading two files costs less than remembering them.
	minRememberedBytes = 64 << 10
	maxRemembered      = 1_000_000
	// clockTick covers the coarsest file times. A write within it of the last one might leave them as they are.
	clockTick = 2 * time.Second
)

// compared remembers the large files that a rule has found to be the same as their sources, so that a copy by time
// does not read its whole tree in every run. Losing it costs only that reading.
type compared struct {
	host *rule.Host
	file state.File[[]uint64]
	// before is nil until it is needed. Both hold digests of what stat says of a source and its copy.
	before, now map[uint64]bool
}

func newCompared(host *rule.Host, from, to string) *compared {
	name := fmt.Sprintf("compared-%.12x.json", sha256.Sum256([]byte(from+"\x00"+to)))
	return &compared{host: host, file: state.File[[]uint64]{Dirs: host.Dirs, Name: name, Version: 1, MaxBytes: 32 << 20}}
}

// same is sameContent, unless neither file has changed since that was last true.
func (c *compared) same(ctx context.Context, o original, at safefs.Entry) (bool, error) {
	settled := c.host.Now().Add(-clockTick)
	if at.Size < minRememberedBytes || at.Ctime.After(settled) || o.Ctime.After(settled) {
		return sameContent(ctx, o, at)
	}
	c.load()
	sum := fnv.New64a()
	for _, info := range []safefs.Info{o.Info, at.Info} {
		fmt.Fprintln(sum, info.ID, info.Size, info.Mtime.UnixNano(), info.Ctime.UnixNano())
	}
	if !c.before[sum.Sum64()] {
		if same, err := sameContent(ctx, o, at); !same {
			return false, err
		}
	}
	if len(c.now) < maxRemembered {
		c.now[sum.Sum64()] = true
	}
	return true, nil
}

func (c *compared) load() {
	if c.before != nil {
		return
	}
	c.before, c.now = map[uint64]bool{}, map[uint64]bool{}
	stored, _ := c.file.Read() // Without it, the files are read.
	for _, sum := range stored {
		c.before[sum] = true
	}
	if c.host.Piece != nil && len(c.before) < maxRemembered { // This run sees only some of the files.
		c.now = maps.Clone(c.before)
	}
}

func (c *compared) store() {
	if !c.host.Dry && !maps.Equal(c.before, c.now) {
		_ = c.file.Write(slices.AppendSeq([]uint64{}, maps.Keys(c.now))) // The next run reads the files again.
	}
}
