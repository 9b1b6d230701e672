//go:build !linux

package apply

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
)

func pinFlags(kind safefs.Type) (int, bool) {
	return unix.O_RDONLY, kind == safefs.Plain || kind == safefs.Folder
}

func (p pinned) chown(uid, gid int) error {
	if p.fd >= 0 {
		return unix.Fchown(p.fd, uid, gid)
	}
	return unix.Fchownat(p.dir.FD, p.name, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
}

func (p pinned) chmod(mode uint32) error {
	if p.fd >= 0 {
		return unix.Fchmod(p.fd, mode)
	}
	return unix.Fchmodat(p.dir.FD, p.name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

func (p pinned) setTimes(times []unix.Timespec) error {
	return unix.UtimesNanoAt(p.dir.FD, p.name, times, unix.AT_SYMLINK_NOFOLLOW)
}

func openUnnamed(*safefs.Dir) (int, error) { return -1, errors.ErrUnsupported }

func linkUnnamed(int, *safefs.Dir, string) error { return errors.ErrUnsupported }

func exchange(*safefs.Dir, string, string) error { return errors.ErrUnsupported }

func (pinned) setXattr(string, string) error { return errors.ErrUnsupported }

func takeLease(*os.File) bool { return false }

func canCutStart(*os.File) bool { return false }

func cutStart(*os.File, int64) error { return errors.ErrUnsupported }

func punchStart(*os.File, int64) error { return errors.ErrUnsupported }

func onlyAppendedTo(*os.File) bool { return false }
