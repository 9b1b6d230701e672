// Package store keeps the daemon's private state: history, the models' checkpoint and the
// journal of periods not to learn. Whatever it cannot read it sets aside, and never deletes.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/state/filelock"

	"golang.org/x/sys/unix"
)

const (
	historyDir     = "history"
	damagedDir     = "damaged"
	futureDir      = "future"
	lockFile       = "lock"
	reserveDir     = "reserve"
	checkpointFile = "checkpoint"
	journalFile    = "journal.jsonl"
	outdatedFile   = "relearn"
)

// ErrLocked is returned when another daemon owns the folder.
var ErrLocked = errors.New("another envd is running")

// Folder is a state folder that this process owns.
type Folder struct {
	dir  string
	lock *os.File
	// reserved counts the files in the reserve.
	reserved int
}

// Lock takes an existing folder. The kernel releases it when the process ends, however it ends.
func Lock(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	lock, err := os.OpenFile(f.path(lockFile), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := filelock.Try(lock); err != nil {
		_ = lock.Close()
		if errors.Is(err, filelock.ErrHeld) {
			return nil, fmt.Errorf("%w on %s%s; stop it, or give this one another --state-dir", ErrLocked, dir, f.holder())
		}
		return nil, err
	}
	// The process id only improves the message above, so a full disk may refuse it.
	_, _ = fmt.Fprintf(lock, "%-10d\n", os.Getpid())
	f.lock = lock
	f.countReserve()
	return f, nil
}

func (f *Folder) holder() string {
	data, _ := os.ReadFile(f.path(lockFile))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(data))); err == nil {
		return fmt.Sprintf(" (process %d)", pid)
	}
	return ""
}

// Held reports whether the folder at this path is still the one that was locked. It is not once the
// folder or its lock has been removed or replaced.
func (f *Folder) Held() bool {
	locked, err := f.lock.Stat()
	named, namedErr := os.Lstat(f.path(lockFile))
	if errors.Is(namedErr, os.ErrNotExist) {
		return false
	}
	return err != nil || namedErr != nil || os.SameFile(locked, named)
}

// Close releases the folder.
func (f *Folder) Close() error { return f.lock.Close() }

func (f *Folder) path(name string) string { return filepath.Join(f.dir, name) }

// Damaged returns the folder in which damaged files are kept, and how many it holds.
func (f *Folder) Damaged() (dir string, count int) {
	entries, _ := os.ReadDir(f.path(damagedDir))
	return f.path(damagedDir), len(entries)
}

// Future returns the folder in which history dated ahead of the clock is kept.
func (f *Folder) Future() string { return f.path(futureDir) }

func (f *Folder) setAsideDamaged(path string) error {
	stamp := time.Now().UTC().Format("20060102T150405.000000Z")
	return moveInto(f.path(damagedDir), path, stamp+"-"+filepath.Base(path))
}

func moveInto(dir, path, name string) error {
	if _, err := os.Lstat(path); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return rename(path, filepath.Join(dir, name))
}

// rename is durable when it returns.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// removeWhole deletes a folder so that a crash cannot leave half of it in use.
func removeWhole(dir string) error {
	if err := os.RemoveAll(dir + scratchSuffix); err != nil {
		return err
	}
	if err := os.Rename(dir, dir+scratchSuffix); err != nil {
		return err
	}
	return os.RemoveAll(dir + scratchSuffix)
}

func removeScratch(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), scratchSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
