package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// folder is an open directory. Working through its descriptor means that nobody can swap the path
// between a check and a write.
type folder struct {
	fd       int
	uid, gid uint32
	perm     uint32
}

func openFolder(path string) (folder, error) {
	if os.Geteuid() != 0 {
		return openAt(unix.AT_FDCWD, path, 0)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return folder{}, err
	}
	dir, err := openAt(unix.AT_FDCWD, "/", 0)
	if err != nil {
		return folder{}, err
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		next, err := dir.enter(name)
		if err := errors.Join(err, dir.close()); err != nil {
			return folder{}, err
		}
		dir = next
	}
	return dir, nil
}

func openAt(parent int, name string, flags int) (folder, error) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return folder{}, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return folder{}, errors.Join(err, unix.Close(fd))
	}
	return folder{fd: fd, uid: stat.Uid, gid: stat.Gid, perm: uint32(stat.Mode) & 0o777}, nil //nolint:unconvert // Mode is narrower on other systems.
}

// enter opens a folder inside this one. Another user's link may lead only to that user's own folder.
func (dir folder) enter(name string) (folder, error) {
	var entry unix.Stat_t
	if err := unix.Fstatat(dir.fd, name, &entry, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return folder{}, err
	}
	if entry.Mode&unix.S_IFMT != unix.S_IFLNK {
		return openAt(dir.fd, name, unix.O_NOFOLLOW)
	}
	next, err := openAt(dir.fd, name, 0)
	if err != nil || entry.Uid == 0 || entry.Uid == next.uid {
		return next, err
	}
	refusal := fmt.Errorf("%s is a link that user %d made to someone else's folder; remove it", name, entry.Uid)
	return folder{}, errors.Join(refusal, next.close())
}

// bequeath gives what root has made in this folder to the folder's owner.
func (dir folder) bequeath(fd int) error {
	if os.Geteuid() != 0 || dir.uid == 0 {
		return nil
	}
	return unix.Fchown(fd, int(dir.uid), int(dir.gid))
}

func (dir folder) close() error { return unix.Close(dir.fd) }
