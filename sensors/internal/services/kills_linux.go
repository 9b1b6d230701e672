package services

import (
	"bytes"
	"regexp"

	"golang.org/x/sys/unix"
)

// killRecord is the summary that the kernel has logged of each OOM kill since Linux 5.0.
var killRecord = regexp.MustCompile(`^[0-7],[^;]*;oom-kill:constraint=.*,task_memcg=(.*),task=(.*),pid=(\d+),uid=\d+`)

// kill is one process that the kernel ended for want of memory.
type kill struct {
	// cgroup is from the true root, which a cgroup namespace hides.
	cgroup, name, pid string
	// hostWide is false if a cgroup's limit was reached.
	hostWide bool
}

func (k kill) String() string {
	if k.hostWide {
		return "the kernel killed " + k.name + " (PID " + k.pid + "), as the host ran out of memory"
	}
	return "the kernel killed " + k.name + " (PID " + k.pid + ") at a cgroup's memory limit"
}

// killLog follows the kernel's log. It alone names the victim, and outlasts the cgroup and its counter.
type killLog struct{ fd int }

func openKillLog(path string) killLog {
	fd := open(path)
	if fd >= 0 {
		_, _ = unix.Seek(fd, 0, unix.SEEK_END)
	}
	return killLog{fd}
}

func (l killLog) close() { _ = unix.Close(l.fd) }

// read returns the kills since the last call.
func (l killLog) read(f *files) (kills []kill) {
	const mostRecords = 20_000
	for range mostRecords {
		n, err := unix.Read(l.fd, f.space())
		if n <= 0 && err != unix.EPIPE { // That says that records were overwritten.
			break
		}
		for line := range bytes.Lines(f.buffer[:max(n, 0)]) {
			if match := killRecord.FindSubmatch(line); match != nil {
				// The log writes the backslash in a unit's name as \x5c.
				cgroup := bytes.ReplaceAll(match[1], []byte(`\x5c`), []byte(`\`))
				kills = append(kills, kill{string(cgroup), string(match[2]), string(match[3]), bytes.Contains(line, []byte(",global_oom"))})
			}
		}
	}
	return kills
}
