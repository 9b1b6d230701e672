package safefs

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// Type is the kind of an object.
type Type uint8

// The zero Type is Missing, so the zero Info describes nothing.
const (
	Missing Type = iota
	Plain
	Folder
	Link
	Pipe
	Socket
	BlockDevice
	CharDevice
)

func (t Type) String() string {
	return [...]string{"nothing", "file", "folder", "link", "named pipe", "socket", "block device", "character device"}[t]
}

// ID tells one object from all others that exist at the same time.
type ID struct{ Device, Inode uint64 }

// Info is what stat says of an object.
type Info struct {
	ID
	Type Type
	// Mode is the permissions in Unix's own numbering, up to 07777.
	Mode     uint32
	UID, GID int
	// Links counts the object's names.
	Links               uint64
	Size                int64
	Atime, Mtime, Ctime time.Time
}

// Exists is false for Missing.
func (i Info) Exists() bool { return i.Type != Missing }

// Fstat describes an open object.
func Fstat(fd int) (Info, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return Info{}, err
	}
	return infoOf(&st), nil
}

//nolint:unconvert // The fields' widths differ between systems.
func infoOf(st *unix.Stat_t) Info {
	return Info{
		ID:   ID{Device: uint64(st.Dev), Inode: uint64(st.Ino)},
		Type: typeOf(uint32(st.Mode)), Mode: uint32(st.Mode) & 0o7777,
		UID: int(st.Uid), GID: int(st.Gid), Links: uint64(st.Nlink), Size: st.Size,
		Atime: time.Unix(st.Atim.Unix()), Mtime: time.Unix(st.Mtim.Unix()), Ctime: time.Unix(st.Ctim.Unix()),
	}
}

func typeOf(mode uint32) Type {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return Plain
	case unix.S_IFDIR:
		return Folder
	case unix.S_IFLNK:
		return Link
	case unix.S_IFIFO:
		return Pipe
	case unix.S_IFBLK:
		return BlockDevice
	case unix.S_IFCHR:
		return CharDevice
	}
	return Socket
}

// Space is a file system's room in bytes, as df counts it: what is reserved for root is in neither field.
type Space struct{ Used, Available int64 }

// Space measures the file system that holds an entry, whose folder must exist.
func (e Entry) Space() (Space, error) {
	open := e.OpenParent
	if e.Type == Folder {
		open = func() (*Dir, error) { return e.FS.reopenDir(e.Path, e.ID) }
	}
	dir, err := open()
	if err != nil {
		return Space{}, err
	}
	defer dir.Close()
	var st unix.Statfs_t
	if err := unix.Fstatfs(dir.FD, &st); err != nil {
		return Space{}, &fs.PathError{Op: "measure", Path: e.Path, Err: err}
	}
	return spaceOf(&st), nil
}

func spaceOf(st *unix.Statfs_t) Space {
	block := blockBytes(st)
	return Space{Used: int64(st.Blocks-st.Bfree) * block, Available: max(int64(st.Bavail), 0) * block}
}
