package safefs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ErrTooLarge is for a file beyond the limit given to Read.
var ErrTooLarge = errors.New("the file is too large")

// Entry is a name in a folder, and what was there when it was looked at. It holds nothing open.
type Entry struct {
	FS FS
	// Path is absolute and clean, and leads through no link.
	Path string
	// Alias is the path that Stat or Lstat was asked for, if that led through a link.
	Alias string
	Info
	// Parent is the folder that holds the name. It is zero if that was missing.
	Parent Holder
}

// Name is the last part of the path.
func (e Entry) Name() string { return filepath.Base(e.Path) }

// Gone is the entry as it will be once an earlier change of the same step has removed or renamed it.
func (e Entry) Gone() Entry {
	e.Info = Info{}
	return e
}

// Child stands for a name below an entry that is missing, or is about to be replaced by a new folder.
func (e Entry) Child(name string) Entry { return Entry{FS: e.FS, Path: filepath.Join(e.Path, name)} }

// Lookup describes a name in this folder, without following a link. Below anything else, it is Missing.
func (e Entry) Lookup(name string) (Entry, error) {
	if e.Type != Folder {
		return e.Child(name), nil
	}
	dir, err := e.FS.reopenDir(e.Path, e.ID)
	if err != nil {
		return Entry{}, err
	}
	defer dir.Close()
	return dir.Lstat(name)
}

// OpenParent opens the folder that holds the entry, if that is still the same.
func (e Entry) OpenParent() (*Dir, error) { return e.FS.reopenDir(filepath.Dir(e.Path), e.Parent.ID) }

// Open reads a plain file, leaving its access time alone where the system allows. It refuses a hard
// link that another user could have planted.
func (e Entry) Open() (io.ReadCloser, error) {
	file, err := e.OpenFile()
	if err != nil {
		return nil, err
	}
	return file, nil
}

// OpenFile is Open for a caller that needs the descriptor.
func (e Entry) OpenFile() (*os.File, error) {
	if !e.Exists() {
		return nil, &fs.PathError{Op: "open", Path: e.Path, Err: unix.ENOENT}
	}
	if e.Type != Plain {
		return nil, fmt.Errorf("%s is a %s, not a plain file", e.Path, e.Type)
	}
	if err := e.CheckHardLinks(); err != nil {
		return nil, err
	}
	fd, err := e.openToRead(0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), e.Path), nil
}

func (e Entry) openToRead(flags int) (int, error) {
	dir, err := e.OpenParent()
	if err != nil {
		return -1, err
	}
	defer dir.Close()
	fd, err := dir.Open(e, unix.O_RDONLY|flags|noAtime)
	if errors.Is(err, unix.EPERM) { // Only the owner may spare the access time.
		return dir.Open(e, unix.O_RDONLY|flags)
	}
	return fd, err
}

// Read returns a plain file's content, or ErrTooLarge if that is more than limit bytes.
func (e Entry) Read(limit int64) ([]byte, error) {
	file, err := e.OpenFile()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data []byte
	if e.Size <= limit {
		if data, err = io.ReadAll(io.LimitReader(file, max(limit, limit+1))); err != nil || int64(len(data)) <= limit {
			return data, err
		}
	}
	return nil, fmt.Errorf("%s: %w: the limit is %d bytes", e.Path, ErrTooLarge, limit)
}

// ReadLink returns the text of a symbolic link, whoever made it.
func (e Entry) ReadLink() (string, error) {
	dir, err := e.OpenParent()
	if err != nil {
		return "", err
	}
	defer dir.Close()
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir.FD, e.Name(), buffer)
	if err != nil {
		return "", &fs.PathError{Op: "read link", Path: e.Path, Err: err}
	}
	_, err = dir.Recheck(e)
	return string(buffer[:n]), err
}

// Born is when the object was made on its file system, or zero if that is not known.
func (e Entry) Born() time.Time {
	dir, err := e.OpenParent()
	if err != nil {
		return time.Time{}
	}
	defer dir.Close()
	return birthOf(dir, e.Name())
}

// BeingWritten is true if some process has a plain file open for writing. It is false if that cannot be told,
// as on other systems than Linux.
func (e Entry) BeingWritten() bool {
	fd, err := e.openToRead(0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return hasWriter(fd)
}
