package safefs

import "golang.org/x/sys/unix"

const (
	searchOnly = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	noAtime    = unix.O_NOATIME
)

// openWithoutLinks does in one call what descend does in many. It needs Linux 5.6.
func openWithoutLinks(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: searchOnly, Resolve: unix.RESOLVE_NO_SYMLINKS})
}
