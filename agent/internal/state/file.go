// Package state is what the agent remembers between runs, in its private folder: the pause, persistent classes, pending
// triggers, checksums and the last good policy. Other packages keep their own records in a File.
package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// File holds one T, as the member "content" of a statefile.File. One in a later format is never overwritten.
type File[T any] struct {
	Dirs statedir.Dirs
	// Name is within the agent's folder.
	Name     string
	Version  int
	MaxBytes int64
}

type envelope[T any] struct {
	Content *T `json:"content"`
}

// Path is where the file lies.
func (f File[T]) Path() string { return filepath.Join(f.Dirs.Agent, f.Name) }

func (f File[T]) stored() statefile.File[envelope[T]] {
	return statefile.File[envelope[T]]{Path: f.Path(), Version: f.Version, MaxBytes: f.MaxBytes}
}

// Read returns the content. The error may match fs.ErrNotExist, statefile.ErrDamaged or statefile.ErrNewer.
func (f File[T]) Read() (content T, err error) {
	stored, err := f.stored().Read()
	if err == nil && stored.Content == nil {
		err = fmt.Errorf("%s is %w", f.Path(), statefile.ErrDamaged)
	}
	if err != nil {
		return content, err
	}
	return *stored.Content, nil
}

// Load is Read, except that a missing file gives the zero T and no error.
func (f File[T]) Load() (T, error) {
	content, err := f.Read()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return content, err
}

// Update stores what change makes of the content, under the lock. A missing or damaged file counts as the zero T.
func (f File[T]) Update(change func(T) (T, error)) error {
	unlock, err := Lock(f.Dirs)
	if err != nil {
		return err
	}
	defer unlock()
	content, err := f.Load()
	if err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	if content, err = change(content); err != nil {
		return err
	}
	return f.stored().Write(envelope[T]{&content})
}

// Remove deletes the file if there is one, unless it is in a later format.
func (f File[T]) Remove() error {
	if _, err := f.Read(); errors.Is(err, statefile.ErrNewer) {
		return err
	}
	if err := os.Remove(f.Path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Write replaces the content durably, and makes the agent's folder if need be.
func (f File[T]) Write(content T) error {
	if _, err := f.Read(); errors.Is(err, statefile.ErrNewer) {
		return err
	}
	if err := f.Dirs.MakeForAgent(); err != nil {
		return err
	}
	return f.stored().Write(envelope[T]{&content})
}

// Replace is Write without waiting for the disk, for a caller that holds the lock and has just read the file.
func (f File[T]) Replace(content T) error {
	if err := f.Dirs.MakeForAgent(); err != nil {
		return err
	}
	return f.stored().Replace(envelope[T]{&content})
}

// Lock waits until no other process is between reading and writing a File. It gives up on one that is stuck.
func Lock(dirs statedir.Dirs) (unlock func(), err error) {
	if err := dirs.MakeForAgent(); err != nil {
		return nil, err
	}
	// The folder is what is locked, since the file is replaced and a full disk has no room for another.
	folder, err := os.Open(dirs.Agent)
	if err != nil {
		return nil, err
	}
	if err := filelock.Wait(folder); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return func() { _ = folder.Close() }, nil
}

// LockFile opens or makes a file in the agent's folder, and locks it with take, such as filelock.Try. Closing it unlocks it.
func LockFile(dirs statedir.Dirs, name string, take func(filelock.File) error) (*os.File, error) {
	if err := dirs.MakeForAgent(); err != nil {
		return nil, err
	}
	file, err := statefile.Open(filepath.Join(dirs.Agent, name), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err := take(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// IsLocked asks the kernel whether a file's lock is held, since a process that was killed leaves its files behind.
func IsLocked(path string) bool {
	file, err := statefile.Open(path, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer file.Close()
	return filelock.Held(file)
}

// Sync waits until a file, or the names in a folder, are on the disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// IsCut reports whether a file of lines can be opened, and is empty or lacks its last line's end.
func IsCut(path string) bool {
	file, err := statefile.Open(path, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	if _, err := file.Seek(-1, io.SeekEnd); err == nil {
		_, _ = file.Read(last[:]) // A failure leaves zero.
	}
	return last[0] != '\n'
}
