//go:build !linux

package procs

import (
	"slices"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"

	"homeostat/sensors/internal/sensing"
)

// keptNameLength is how much of a program's name the kernel is sure to keep.
const keptNameLength = 16

// Source is the system's table of processes.
type Source struct{ listing }

func openSource(sensing.Round) (*Source, error) { return &Source{}, nil }

// Close releases the source.
func (*Source) Close() {}

// Restricted reports whether other users' processes are kept from us.
func (s *Source) Restricted() bool { return !slices.Contains(s.processes, Process{PID: 1}) }

func (*Source) list(sensing.Round, listing) (listed listing, err error) {
	pids, err := process.Pids()
	for _, pid := range slices.Sorted(slices.Values(pids)) {
		listed.processes = append(listed.processes, Process{PID: pid})
	}
	return listed, err
}

// owner takes any failure for a process that has ended, as gopsutil does not tell them apart.
func (*Source) owner(pid int32) (uint32, error) {
	uids, err := (&process.Process{Pid: pid}).Uids()
	if err != nil || len(uids) == 0 {
		return 0, syscall.ESRCH
	}
	return uids[min(1, len(uids)-1)], nil // the effective user follows the real one, if both are given
}

func (*Source) state(pid int32) (state, error) {
	each := &process.Process{Pid: pid}
	name, err := each.Name()
	if err != nil {
		return state{}, syscall.ESRCH
	}
	return state{name: []byte(name), zombie: isZombie(each)}, nil
}

func (s *Source) zombie(pid int32) (bool, error) {
	state, err := s.state(pid)
	return state.zombie, err
}

// fullNames returns the program's path, if it can be had.
func (*Source) fullNames(pid int32) []string {
	path, err := (&process.Process{Pid: pid}).Exe()
	if err != nil {
		return nil
	}
	return []string{path}
}
