// Package atomicfile replaces files so that a reader sees the old content or the new, never a part.
//
// When root writes in a folder that belongs to another user, the file belongs to that user too,
// and no link that the user planted can lead the write elsewhere.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Write replaces the file at path, whose folder must exist. The file has exactly the given mode,
// whatever the umask. Once Write returns, the new content survives a power cut.
func Write(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, true)
}

// Replace is Write without waiting for the disk, for files that are rewritten often.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, false)
}

func replace(path string, data []byte, mode fs.FileMode, durable bool) error {
	dir, err := openFolder(filepath.Dir(path))
	if err == nil {
		err = errors.Join(dir.replace(filepath.Base(path), data, mode, durable), dir.close())
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func (dir folder) replace(name string, data []byte, mode fs.FileMode, durable bool) error {
	draft, err := dir.newDraft(name)
	if err != nil {
		return err
	}
	defer draft.release()
	err = dir.fill(draft, data, mode, durable)
	if err == nil {
		err = unix.Renameat(dir.fd, draft.name, dir.fd, name)
	}
	if err != nil {
		return errors.Join(err, unix.Unlinkat(dir.fd, draft.name, 0))
	}
	if durable {
		return unix.Fsync(dir.fd)
	}
	return nil
}

// fill writes through a second descriptor. Closing it reports late errors, and keeps the lock.
func (dir folder) fill(d draft, data []byte, mode fs.FileMode, durable bool) (err error) {
	fd, err := unix.FcntlInt(uintptr(d.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), d.name)
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	if err := dir.bequeath(fd); err != nil {
		return err
	}
	if durable {
		return file.Sync()
	}
	return nil
}

// Mkdir makes sure that the folder at path exists, in a parent that must, with exactly the given
// permissions. A new folder is owned as a new file would be.
func Mkdir(path string, mode fs.FileMode) error {
	return mkdir(filepath.Clean(path), uint32(mode.Perm()), true)
}

// MkdirAsSelf is Mkdir for a folder that, if new, belongs to the caller wherever it lies.
func MkdirAsSelf(path string, mode fs.FileMode) error {
	return mkdir(filepath.Clean(path), uint32(mode.Perm()), false)
}

func mkdir(path string, perm uint32, inherit bool) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("make folder %s: %w", path, err)
		}
	}()
	parent, err := openFolder(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.close()
	made := unix.Mkdirat(parent.fd, filepath.Base(path), perm)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return made
	}
	dir, err := parent.enter(filepath.Base(path))
	if err != nil {
		return err
	}
	if made == nil && inherit {
		err = parent.bequeath(dir.fd)
	}
	if err == nil && dir.perm != perm {
		err = unix.Fchmod(dir.fd, perm)
	}
	return errors.Join(err, dir.close())
}
