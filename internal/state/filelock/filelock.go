// Package filelock takes the kernel's locks on open files and folders. A lock ends when its file
// is closed or its process dies, however that happens.
package filelock

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// Patience is how long Wait waits. Holders keep a lock for moments, so one that takes longer is stopped or stuck.
const Patience = time.Minute

// ErrHeld matches the failure to take a lock that another holds.
var ErrHeld = errors.New("another process holds its lock")

// File is an open file or folder.
type File interface {
	Fd() uintptr
	Name() string
}

// Try takes the lock, or fails at once.
func Try(file File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrHeld
	}
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", file.Name(), err)
	}
	return nil
}

// Wait takes the lock within Patience.
func Wait(file File) error {
	const longestPause = 20 * time.Millisecond
	for start, pause := time.Now(), 100*time.Microsecond; ; pause = min(2*pause, longestPause) {
		err := Try(file)
		if !errors.Is(err, ErrHeld) {
			return err
		}
		if time.Since(start) > Patience {
			return fmt.Errorf("%w, and has for a minute; it may be stopped or stuck", err)
		}
		time.Sleep(pause)
	}
}

// Held reports whether another open file holds the lock.
func Held(file File) bool {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if err == nil {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // Closing the file releases it too.
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}
