package share

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"sync"
	"time"

	"homeostat/agent/internal/host/safefs"
)

const (
	maxDigests = 2 * MaxEntries
	// settleTime is longer than any file system's tick, within which a file can change and keep its times.
	settleTime = 3 * time.Second
	digestStep = 4 << 20
)

// digests spares the server from reading files that have not changed.
type digests struct {
	mu    sync.Mutex
	known map[safefs.ID]digest
}

type digest struct {
	size, mtime, ctime int64
	sum                [sha256.Size]byte
}

// of returns a file's digest and size. It calls progress now and then, and stops if that fails.
func (d *digests) of(e safefs.Entry, progress func() error) (sum string, size int64, err error) {
	if e.Size > MaxFileBytes {
		return "", 0, errTooLarge
	}
	now := digest{size: e.Size, mtime: e.Mtime.UnixNano(), ctime: e.Ctime.UnixNano()}
	d.mu.Lock()
	known, ok := d.known[e.ID]
	d.mu.Unlock()
	if now.sum = known.sum; ok && now == known {
		return hex.EncodeToString(known.sum[:]), known.size, nil
	}
	settled := time.Since(e.Ctime) > settleTime
	if size, err = readDigest(e, now.sum[:0], progress); err != nil {
		return "", 0, err
	}
	if settled && size == e.Size && size > 0 { // The files of /proc have no size, and change without a trace.
		d.mu.Lock()
		if d.known == nil || len(d.known) >= maxDigests {
			d.known = map[safefs.ID]digest{}
		}
		d.known[e.ID] = now
		d.mu.Unlock()
	}
	return hex.EncodeToString(now.sum[:]), size, nil
}

// readDigest appends the digest to into.
func readDigest(e safefs.Entry, into []byte, progress func() error) (size int64, err error) {
	file, err := e.Open()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := sha256.New()
	for size <= MaxFileBytes {
		if err := progress(); err != nil {
			return 0, err
		}
		n, err := io.CopyN(sum, file, digestStep)
		if size += n; errors.Is(err, io.EOF) {
			sum.Sum(into)
			return size, nil
		} else if err != nil {
			return 0, err
		}
	}
	return 0, errTooLarge
}
