package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// draft is the open file that will take another's place.
type draft struct {
	fd   int
	name string
}

// IsDraft reports whether a file's name is that of a draft. One whose writer was killed stays until
// the same file is written again.
func IsDraft(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".tmp")
}

// newDraft creates the draft for a file. It has the same name every time and is locked while in
// use, so the next write finds and removes one whose writer was killed. Only when that name is
// taken, as by a second writer, does it get a random one.
func (dir folder) newDraft(name string) (draft, error) {
	const create = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	usual := "." + name + ".tmp"
	d, err := dir.openDraft(usual, create)
	if errors.Is(err, fs.ErrExist) {
		dir.removeAbandoned(usual)
		d, err = dir.openDraft(usual, create)
	}
	switch {
	case err == nil && dir.claim(d):
		return d, nil
	case err == nil:
		d.release()
	case !errors.Is(err, fs.ErrExist):
		return draft{}, err
	}
	return dir.openDraft("."+name+"."+rand.Text()[:8]+".tmp", create)
}

func (dir folder) removeAbandoned(name string) {
	d, err := dir.openDraft(name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return
	}
	defer d.release()
	if dir.claim(d) {
		_ = unix.Unlinkat(dir.fd, name, 0) // If it stays, another name is used.
	}
}

func (dir folder) openDraft(name string, flags int) (draft, error) {
	fd, err := unix.Openat(dir.fd, name, flags|unix.O_CLOEXEC, 0o600)
	return draft{fd, name}, err
}

// claim locks a draft, and reports whether it still has its name. If so, no other writer will
// move or remove it until it is released.
func (dir folder) claim(d draft) bool {
	var opened, named unix.Stat_t
	return unix.Flock(d.fd, unix.LOCK_EX|unix.LOCK_NB) == nil &&
		unix.Fstat(d.fd, &opened) == nil &&
		unix.Fstatat(dir.fd, d.name, &named, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		opened.Ino == named.Ino
}

func (d draft) release() { _ = unix.Close(d.fd) }
