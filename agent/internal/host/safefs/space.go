package safefs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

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
