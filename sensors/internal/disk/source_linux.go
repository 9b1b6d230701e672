package disk

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"homeostat/sensors/internal/sensing"
)

// Statfs asks the filesystem that holds path. It may block for ever.
func Statfs(path string) (Usage, error) {
	var s unix.Statfs_t
	err := unix.Statfs(path, &s)
	for errors.Is(err, unix.EINTR) {
		err = unix.Statfs(path, &s)
	}
	return Usage{Blocks: s.Blocks, Free: s.Bfree, Available: s.Bavail, Inodes: s.Files, FreeInodes: s.Ffree}, err
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// readMounts reads mountinfo, described in proc_pid_mountinfo(5). It touches no filesystem.
func readMounts(round sensing.Round) ([]mount, error) {
	text, err := os.ReadFile(round.Path("proc/self/mountinfo"))
	var mounts []mount
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(line, " ")
		if dash := slices.Index(fields, "-"); dash >= 6 && dash+3 < len(fields) {
			mounts = append(mounts, mount{
				device: fields[2], partial: fields[3] != "/", point: unescape.Replace(fields[4]),
				kind: fields[dash+1], source: fields[dash+2], readOnly: strings.HasPrefix(fields[dash+3], "ro"),
				unlimited: strings.Contains(fields[dash+3], ",size=0k"),
			})
		}
	}
	return mounts, err
}
