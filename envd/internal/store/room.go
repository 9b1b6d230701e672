package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// minFreeBytes must be free before history or a checkpoint is written. The rest is left to the feed.
	minFreeBytes = 2 << 20
	// The reserve file holds space back, and gives it up in steps, so that a feed on the same
	// disk can still be replaced, and can say that the disk is full.
	reserveBytes     = 1 << 20
	reserveStepBytes = 128 << 10
)

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// CheckRoom fails on a disk that is nearly full, and otherwise tops up the reserve.
func (f *Folder) CheckRoom() error {
	var fs unix.Statfs_t
	if err := unix.Statfs(f.dir, &fs); err != nil {
		return fmt.Errorf("%s: %w", f.dir, err)
	}
	free := float64(fs.Bavail)
	if os.Geteuid() == 0 {
		free = float64(fs.Bfree)
	}
	if fs.Blocks > 0 && free*float64(fs.Bsize) < float64(minFreeBytes+reserveBytes-f.reserved) {
		return fmt.Errorf("%s: %w", f.dir, unix.ENOSPC)
	}
	if f.reserved == reserveBytes {
		return nil
	}
	filler := make([]byte, reserveBytes)
	_, _ = rand.Read(filler) // Zeros would take no room on a compressing filesystem.
	if err := os.WriteFile(f.path(reserveFile), filler, 0o600); err != nil {
		return err
	}
	f.reserved = reserveBytes
	return nil
}

// WithReserve calls write, and gives up reserved space for as long as it fails for lack of any.
func (f *Folder) WithReserve(write func() error) error {
	for {
		err := write()
		if !isFull(err) || f.reserved == 0 {
			return err
		}
		f.reserved = max(0, f.reserved-reserveStepBytes)
		if os.Truncate(f.path(reserveFile), f.reserved) != nil {
			return err
		}
	}
}
