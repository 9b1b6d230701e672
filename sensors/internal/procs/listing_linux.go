package procs

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/proc"
	"homeostat/sensors/internal/sensing"
)

const (
	// fewForks are too few for PIDs to have gone all the way round, unless nearly all are in use.
	fewForks = 8192
	// latePIDs is how many may have been handed out to processes that were not yet visible.
	latePIDs = 32
	// firstProcessOffset is where /proc's own files end. A process is listed just beyond this plus its PID.
	firstProcessOffset = 256
)

// list finds the processes, with their processor times. To list one in /proc costs more than to ask its clock, which
// also shows whether it has gone. So most rounds list only the PIDs that have been handed out since the last.
func (s *Source) list(round sensing.Round, before listing) (now listing, err error) {
	now.processes = make([]Process, 0, len(before.processes)+64)
	// Clocks go by our own PIDs, which need not be those of this /proc.
	if self, _ := os.Readlink(round.Path("proc/self")); !round.Live() || self != strconv.Itoa(os.Getpid()) {
		now.processes, err = s.appendFrom(now.processes, 0)
		return now, err
	}
	now.cpu = make([]time.Duration, 0, cap(now.processes))
	now.forks, now.lastPID = proc.Forks(round.Path("proc")), lastPID(round)
	var from int32
	if before.forks > 0 && now.forks-before.forks < fewForks && now.lastPID >= before.lastPID && round.Number%stagger != 0 {
		from = max(0, before.lastPID-latePIDs)
	}
	for _, p := range before.processes {
		if p.PID >= from {
			break
		}
		if cpu := cpuTime(p.PID); cpu != unknownCPU || s.exists(p.PID) {
			now.processes, now.cpu = append(now.processes, p), append(now.cpu, cpu)
		}
	}
	now.processes, err = s.appendFrom(now.processes, from)
	for _, p := range now.processes[len(now.cpu):] {
		now.cpu = append(now.cpu, cpuTime(p.PID))
	}
	return now, err
}

func cpuTime(pid int32) time.Duration {
	if cpu, ok := proc.CPUTime(pid); ok {
		return cpu
	}
	return unknownCPU
}

func (s *Source) exists(pid int32) bool {
	_, err := s.Inode(pid, "")
	return err == nil
}

// lastPID is zero if it cannot be read, and everything is then listed.
func lastPID(round sensing.Round) int32 {
	text, _ := os.ReadFile(round.Path("proc/sys/kernel/ns_last_pid")) // In an LXC guest, /proc/loadavg has the host's.
	last, _ := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 32)
	return int32(last)
}

// appendFrom adds the processes whose PID is at least from, in order.
func (s *Source) appendFrom(listed []Process, from int32) ([]Process, error) {
	const lengthAt, nameAt = 16, 19 // in struct linux_dirent64
	if from > 0 {
		if _, err := unix.Seek(s.dir, firstProcessOffset+int64(from), io.SeekStart); err != nil {
			return listed, err
		}
	}
	for first := len(listed); ; {
		n, err := unix.Getdents(s.dir, s.text[:])
		if n <= 0 {
			slices.SortFunc(listed[first:], func(a, b Process) int { return cmp.Compare(a.PID, b.PID) })
			return listed, err
		}
		for entries := s.text[:n]; len(entries) > 0; {
			length := binary.NativeEndian.Uint16(entries[lengthAt:])
			name, _, _ := bytes.Cut(entries[nameAt:length], []byte{0})
			inode := binary.NativeEndian.Uint64(entries)
			entries = entries[length:]
			if name[0] < '1' || name[0] > '9' {
				continue
			}
			if pid, err := strconv.ParseInt(string(name), 10, 32); err == nil && int32(pid) >= from {
				listed = append(listed, Process{int32(pid), uint32(inode)})
			}
		}
	}
}
