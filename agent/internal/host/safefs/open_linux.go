package safefs

import (
	"cmp"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	searchOnly = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	noAtime    = unix.O_NOATIME
)

// openWithoutLinks does in one call what descend does in many. It needs Linux 5.6.
func openWithoutLinks(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: searchOnly, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// blockBytes is the unit of the counts. Bsize is only the best size for a transfer, and is larger on virtiofs
// and some FUSE file systems.
func blockBytes(st *unix.Statfs_t) int64 {
	return int64(cmp.Or(st.Frsize, st.Bsize)) //nolint:unconvert // Its width differs between machines.
}

func birthOf(dir *Dir, name string) time.Time {
	var st unix.Statx_t
	if unix.Statx(dir.FD, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}

// hasWriter asks for a lease to read, which the kernel refuses while the file is open for writing.
func hasWriter(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}

// skipHole returns an offset before which the file has only zeros.
func skipHole(file *os.File) int64 {
	at, err := file.Seek(0, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) { // It is all hole, up to a size that must be taken before that is known.
		info, _ := Fstat(int(file.Fd()))
		if at, err = file.Seek(0, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return info.Size
		}
	}
	return at
}
