package apply

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
)

// pinFlags holds any object without opening it, which for a device could have effects.
func pinFlags(safefs.Type) (int, bool) { return unix.O_PATH, true }

func procName(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (p pinned) chown(uid, gid int) error {
	return unix.Fchownat(p.fd, "", uid, gid, unix.AT_EMPTY_PATH)
}

func (p pinned) chmod(mode uint32) error {
	err := unix.Chmod(procName(p.fd), mode)
	if errors.Is(err, unix.ENOENT) { // Without /proc, Linux 6.6 is needed.
		return unix.Fchmodat(p.fd, "", mode, unix.AT_EMPTY_PATH)
	}
	return err
}

func (p pinned) setTimes(times []unix.Timespec) error {
	err := unix.UtimesNanoAt(p.fd, "", times, unix.AT_EMPTY_PATH)
	if errors.Is(err, unix.EINVAL) { // Before Linux 5.8.
		return unix.UtimesNanoAt(p.dir.FD, p.name, times, unix.AT_SYMLINK_NOFOLLOW)
	}
	return err
}

// openUnnamed makes a file that vanishes if the agent is killed before naming it.
func openUnnamed(dir *safefs.Dir) (int, error) {
	if err := unix.Access("/proc/self/fd", unix.X_OK); err != nil {
		return -1, err
	}
	return unix.Openat(dir.FD, ".", unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
}

func linkUnnamed(fd int, dir *safefs.Dir, name string) error {
	return unix.Linkat(unix.AT_FDCWD, procName(fd), dir.FD, name, unix.AT_SYMLINK_FOLLOW)
}

// exchange gives each of two objects in a folder the other's name, atomically.
func exchange(dir *safefs.Dir, one, other string) error {
	return unix.Renameat2(dir.FD, one, dir.FD, other, unix.RENAME_EXCHANGE)
}

func (p pinned) setXattr(name, value string) error {
	return unix.Setxattr(procName(p.fd), name, []byte(value), 0)
}

// takeLease succeeds only if nobody else has the file open. Whoever opens it then waits until it is closed.
func takeLease(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	return err == nil
}

// canCutStart asks for a cut that no file system allows, and goes by the reason that is given.
func canCutStart(file *os.File) bool { return errors.Is(cutStart(file, 1), unix.EINVAL) }

// cutStart removes whole blocks from the start of a file, atomically. Something must follow them.
func cutStart(file *os.File, bytes int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_COLLAPSE_RANGE, 0, bytes)
}

// punchStart frees the start of a file, which then reads as zeros. Offsets stay as they are.
func punchStart(file *os.File, bytes int64) error {
	if bytes == 0 {
		return nil
	}
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, bytes)
}

// onlyAppendedTo reports whether others are seen to have the file open, and none to write at an offset of its own.
func onlyAppendedTo(file *os.File) (seen bool) {
	info, err := file.Stat()
	processes, unlisted := procfs.AllProcs()
	if err != nil || unlisted != nil {
		return false
	}
	for _, p := range processes {
		descriptors, _ := p.FileDescriptors() // It may have ended, or be another user's.
		for _, fd := range descriptors {
			link := fmt.Sprintf("/proc/%d/fd/%d", p.PID, fd)
			// The name is compared first, since a look at a file on a dead server never returns.
			if target, _ := os.Readlink(link); filepath.Base(target) != info.Name() || p.PID == os.Getpid() && fd == file.Fd() {
				continue
			}
			if other, err := os.Stat(link); err != nil || !os.SameFile(info, other) {
				continue
			}
			if open, err := p.FDInfo(fmt.Sprint(fd)); err == nil {
				flags, err := strconv.ParseUint(open.Flags, 8, 32)
				if err != nil || flags&unix.O_ACCMODE != unix.O_RDONLY && flags&unix.O_APPEND == 0 {
					return false
				}
				seen = true
			}
		}
	}
	return seen
}
