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
	"syscall"

	"homeostat/internal/checkedjson"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statedir"
)

var (
	// ErrDamaged marks a file that cannot be understood. Writing replaces it.
	ErrDamaged = errors.New("damaged")
	// ErrNewer marks a file in a later format. It is never overwritten.
	ErrNewer = errors.New("written by a newer envagent")
)

// File holds one T.
type File[T any] struct {
	Dirs statedir.Dirs
	// Name is within the agent's folder.
	Name     string
	Version  int
	MaxBytes int64
}

type envelope[T any] struct {
	Version int `json:"version"`
	Content *T  `json:"content"`
}

// Path is where the file lies.
func (f File[T]) Path() string { return filepath.Join(f.Dirs.Agent, f.Name) }

// Read returns the content. If there is no file, the error matches fs.ErrNotExist.
func (f File[T]) Read() (T, error) {
	var none T
	file, err := Open(f.Path(), os.O_RDONLY)
	if err != nil {
		return none, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, f.MaxBytes+1))
	if err != nil {
		return none, err
	}
	var stored envelope[T]
	// The version is set even if the content is of another shape.
	err = checkedjson.Unmarshal(data, &stored)
	if stored.Version > f.Version {
		return none, fmt.Errorf("%s was %w (format %d); upgrade, or remove the file", f.Path(), ErrNewer, stored.Version)
	}
	if err != nil || stored.Version < 1 || stored.Content == nil {
		return none, fmt.Errorf("%s is %w", f.Path(), ErrDamaged)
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
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	if content, err = change(content); err != nil {
		return err
	}
	return f.write(content, atomicfile.Write)
}

// Remove deletes the file if there is one, unless it is in a later format.
func (f File[T]) Remove() error {
	if _, err := f.Read(); errors.Is(err, ErrNewer) {
		return err
	}
	if err := os.Remove(f.Path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Write replaces the content durably, and makes the agent's folder if need be.
func (f File[T]) Write(content T) error {
	if _, err := f.Read(); errors.Is(err, ErrNewer) {
		return err
	}
	return f.write(content, atomicfile.Write)
}

// Replace is Write without waiting for the disk, for a caller that holds the lock and has just read the file.
func (f File[T]) Replace(content T) error { return f.write(content, atomicfile.Replace) }

func (f File[T]) write(content T, replace func(string, []byte, fs.FileMode) error) error {
	data, err := checkedjson.Marshal(envelope[T]{Version: f.Version, Content: &content})
	if err != nil {
		return err
	}
	if int64(len(data)) >= f.MaxBytes {
		return fmt.Errorf("%s would pass its limit of %d bytes", f.Path(), f.MaxBytes)
	}
	if err := f.Dirs.MakeForAgent(); err != nil {
		return err
	}
	return replace(f.Path(), append(data, '\n'), 0o600)
}

// Lock waits until no other process is between reading and writing a File.
func Lock(dirs statedir.Dirs) (unlock func(), err error) {
	if err := dirs.MakeForAgent(); err != nil {
		return nil, err
	}
	// The folder is what is locked, since the file is replaced and a full disk has no room for another.
	folder, err := os.Open(dirs.Agent)
	if err != nil {
		return nil, err
	}
	for {
		err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX)
		if !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dirs.Agent, err), folder.Close())
	}
	return func() { _ = folder.Close() }, nil
}

// Open opens a plain file of the agent's, and refuses a link, a pipe or a device in its place.
func Open(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || flag != os.O_RDONLY && links(info) > 1) {
		err = fmt.Errorf("%s is not a plain file with one name; remove it", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// IsCut reports whether a file of lines can be opened, and is empty or lacks its last line's end.
func IsCut(path string) bool {
	file, err := Open(path, os.O_RDONLY)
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

func links(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Nlink)
	}
	return 1
}
