package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// These must be free before history or a checkpoint is written. The rest is left to the feed.
	minFreeBytes  = 2 << 20
	minFreeInodes = 32
	// The reserve holds space and inodes back, and gives them up a file at a time, so that a feed
	// on the same disk can still be replaced, and can say that the disk is full.
	reserveFiles     = 8
	reserveFileBytes = 128 << 10
)

var errNoInodes = fmt.Errorf("%w (it is out of inodes)", unix.ENOSPC)

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// CheckRoom fails on a disk that is nearly full or a folder that is not held, and otherwise tops up the reserve.
func (f *Folder) CheckRoom() error {
	if !f.Held() {
		return fmt.Errorf("%s was removed or replaced", f.dir)
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(f.dir, &fs); err != nil {
		return fmt.Errorf("%s: %w", f.dir, err)
	}
	free, missing := float64(fs.Bavail), reserveFiles-f.reserved
	if os.Geteuid() == 0 {
		free = float64(fs.Bfree)
	}
	// A filesystem that has no fixed number of blocks or inodes reports a total of zero.
	switch {
	case fs.Blocks > 0 && free*float64(fs.Bsize) < float64(minFreeBytes+missing*reserveFileBytes):
		return fmt.Errorf("%s: %w", f.dir, unix.ENOSPC)
	case fs.Files > 0 && float64(fs.Ffree) < float64(minFreeInodes+missing):
		return fmt.Errorf("%s: %w", f.dir, errNoInodes)
	case missing == 0:
		return nil
	}
	return f.fillReserve()
}

func (f *Folder) reservePath(n int) string { return filepath.Join(f.path(reserveDir), strconv.Itoa(n)) }

// countReserve finds what an earlier daemon left.
func (f *Folder) countReserve() {
	for ; f.reserved < reserveFiles; f.reserved++ {
		if info, err := os.Lstat(f.reservePath(f.reserved)); err != nil || info.Size() != reserveFileBytes {
			return
		}
	}
}

func (f *Folder) fillReserve() error {
	f.reserved = 0
	if err := errors.Join(os.RemoveAll(f.path(reserveDir)), os.Mkdir(f.path(reserveDir), 0o700)); err != nil {
		return err
	}
	for filler := make([]byte, reserveFileBytes); f.reserved < reserveFiles; f.reserved++ {
		_, _ = rand.Read(filler) // Zeros would take no room on a compressing filesystem.
		if err := os.WriteFile(f.reservePath(f.reserved), filler, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// WithReserve calls write, and gives up reserved space for as long as it fails for lack of any.
func (f *Folder) WithReserve(write func() error) error {
	for {
		err := write()
		if !isFull(err) || f.reserved == 0 {
			return err
		}
		f.reserved--
		_ = os.Remove(f.reservePath(f.reserved)) // If it stays, the next is tried.
	}
}
