package copying

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"slices"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
)

const compareBlockBytes = 64 << 10

// mayBeStale is false if the times alone say that a copy is to be left alone. Equal times show nothing, since
// two writes may fall within one tick of the clock.
func mayBeStale(comparison string, from, to safefs.Info) bool {
	if from.Mtime.IsZero() { // A hub's revision has no times.
		return true
	}
	switch comparison {
	case "mtime":
		return !to.Mtime.After(from.Mtime)
	case "ctime":
		return !to.Ctime.After(from.Ctime) || !to.Mtime.After(from.Mtime)
	}
	return true
}

// sameContent does not trust a source's size of 0, which is what the files of /proc report.
func sameContent(ctx context.Context, o original, at safefs.Entry) (bool, error) {
	if remote, ok := o.content.(*remoteFile); ok {
		return remote.sameAs(ctx, at)
	}
	if o.Size != at.Size && o.Size != 0 {
		return false, nil
	}
	from, err := o.content.Open()
	if err != nil {
		return false, err
	}
	defer from.Close()
	to, err := at.Open()
	if err != nil {
		return false, err
	}
	defer to.Close()

	size := min(at.Size+1, compareBlockBytes)
	ours, theirs := make([]byte, size), make([]byte, size)
	for ctx.Err() == nil {
		n, fromErr := fill(from, theirs)
		m, toErr := fill(to, ours)
		if err := errors.Join(fromErr, toErr); err != nil || !bytes.Equal(theirs[:n], ours[:m]) {
			return false, err
		}
		if n < len(theirs) {
			return true, nil
		}
	}
	return false, ctx.Err()
}

// fill reads less than a whole block only at the end.
func fill(r io.Reader, block []byte) (int, error) {
	n, err := io.ReadFull(r, block)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return n, err
}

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
