//go:build !linux

package safefs

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	searchOnly = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	noAtime    = 0
)

func openWithoutLinks(string) (int, error) { return -1, errors.ErrUnsupported }

func blockBytes(st *unix.Statfs_t) int64 { return int64(st.Bsize) }

func birthOf(dir *Dir, name string) time.Time {
	var st unix.Stat_t
	if unix.Fstatat(dir.FD, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Btim.Sec <= 0 {
		return time.Time{}
	}
	return time.Unix(st.Btim.Unix())
}

func hasWriter(int) bool { return false }

func skipHole(*os.File) int64 { return 0 }
