package safefs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// batchNames bounds the memory that listing one folder takes.
const batchNames = 4096

// Dir is an open folder.
type Dir struct {
	// FD serves only to name the folder in the *at system calls.
	FD int

	fs     FS
	path   string
	holder Holder
}

// Close releases the handle.
func (d *Dir) Close() { _ = unix.Close(d.FD) }

// openDir opens a clean path without following any link.
func (f FS) openDir(path string) (*Dir, error) {
	fd, err := -1, errors.ErrUnsupported
	if f.Root == "" {
		fd, err = openWithoutLinks(path)
	}
	if err != nil {
		fd, err = f.descend(path)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "enter", Path: path, Err: err}
	}
	info, err := Fstat(fd)
	if err != nil {
		_ = unix.Close(fd)
		return nil, &fs.PathError{Op: "enter", Path: path, Err: err}
	}
	return &Dir{FD: fd, fs: f, path: path, holder: holderOf(info)}, nil
}

func holderOf(i Info) Holder { return Holder{ID: i.ID, Mode: i.Mode, UID: i.UID, GID: i.GID} }

func (f FS) descend(path string) (int, error) {
	fd, err := unix.Open(cmp.Or(f.Root, "/"), searchOnly, 0)
	for name := range strings.SplitSeq(path, "/") {
		if err == nil && name != "" {
			parent := fd
			fd, err = unix.Openat(parent, name, searchOnly|unix.O_NOFOLLOW, 0)
			_ = unix.Close(parent)
		}
	}
	return fd, err
}

// reopenDir opens a folder that was seen before. A zero id stands for one that has been made since.
func (f FS) reopenDir(path string, id ID) (*Dir, error) {
	dir, err := f.openDir(path)
	if id == (ID{}) {
		return dir, err
	}
	if err == nil && dir.holder.ID != id {
		dir.Close()
		return nil, changed(path)
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil, changed(path)
	}
	return dir, err
}

func changed(path string) error { return &fs.PathError{Op: "leave", Path: path, Err: ErrChanged} }

// relative is a name as the *at calls want it: the root is its own parent.
func relative(name string) string {
	if name == "/" {
		return "."
	}
	return name
}

// Lstat describes one name in the folder.
func (d *Dir) Lstat(name string) (Entry, error) {
	e := Entry{FS: d.fs, Path: "/", Parent: d.holder}
	if name != "/" {
		e.Path = strings.TrimSuffix(d.path, "/") + "/" + name
		if name == ".." || strings.Contains(name, "/") {
			return e, &fs.PathError{Op: "look at", Path: e.Path, Err: fs.ErrInvalid}
		}
	}
	var st unix.Stat_t
	if err := unix.Fstatat(d.FD, relative(name), &st, unix.AT_SYMLINK_NOFOLLOW); err == nil {
		e.Info = infoOf(&st)
	} else if !errors.Is(err, unix.ENOENT) {
		return e, &fs.PathError{Op: "look at", Path: e.Path, Err: err}
	}
	return e, nil
}

func (e Entry) same(now Info) bool { return e.ID == now.ID && e.Type == now.Type }

// Recheck describes the entry anew, and fails if another object has its name.
func (d *Dir) Recheck(e Entry) (Entry, error) {
	now, err := d.Lstat(e.Name())
	if err == nil && !e.same(now.Info) {
		err = changed(e.Path)
	}
	return now, err
}

// Open returns a descriptor for the very object that the entry describes. It never blocks.
func (d *Dir) Open(e Entry, flags int) (int, error) {
	fd, err := unix.Openat(d.FD, relative(e.Name()), flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return -1, changed(e.Path)
	} else if err != nil {
		return -1, &fs.PathError{Op: "open", Path: e.Path, Err: err}
	}
	if now, err := Fstat(fd); err != nil || !e.same(now) {
		_ = unix.Close(fd)
		return -1, cmp.Or(err, changed(e.Path))
	}
	return fd, nil
}

// Each visits what a folder holds, until visit returns an error. It gives visit the error for a name that
// it cannot look at. Memory is constant: names come in batches, each of them sorted. visit may change the folder.
func (e Entry) Each(visit func(child Entry, err error) error) error {
	fd, err := e.openToRead(unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	// os.NewFile would try to poll a descriptor that does not block.
	_ = unix.SetNonblock(fd, false)
	file := os.NewFile(uintptr(fd), e.Path)
	defer file.Close()
	dir := Dir{FD: fd, fs: e.FS, path: filepath.Clean(e.Path), holder: holderOf(e.Info)}
	for {
		names, err := file.Readdirnames(batchNames)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		slices.Sort(names)
		for _, name := range names {
			if child, err := dir.Lstat(name); err != nil || child.Exists() {
				if err := visit(child, err); err != nil {
					return err
				}
			}
		}
	}
}
