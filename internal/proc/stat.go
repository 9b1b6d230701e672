// Package proc parses what Linux says of one process.
package proc

import (
	"bytes"
	"errors"
	"time"
)

// Tick is the unit of time in /proc, on every architecture that Go supports.
const Tick = 10 * time.Millisecond

// ErrMalformed is returned for text that is not a whole /proc/PID/stat.
var ErrMalformed = errors.New("cannot understand the status of a process")

// Stat is /proc/PID/stat, as proc_pid_stat(5) describes it. Counters run from the process's start.
type Stat struct {
	// Name is part of the text that was parsed. It may hold any byte.
	Name []byte
	// State is a letter, such as R, S, D or Z.
	State         byte
	Parent, Group int
	Terminal      uint64
	KernelThread  bool
	Nice, Threads int
	// Virtual is in bytes.
	Virtual, ResidentPages uint64
	// Ticks is its own processor time. ChildTicks and ChildFaults are those of the children that it has collected.
	Ticks, ChildTicks, ChildFaults uint64
	// Started is in ticks since boot. It tells a process from an earlier one with the same ID.
	Started uint64
}

// ParseStat reads "PID (NAME) STATE ...". It allocates nothing.
func ParseStat(text []byte) (Stat, error) {
	const firstField, lastField, kernelThread = 3, 24, 0x00200000
	from, to := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if from < 0 || to < from || to+2 >= len(text) {
		return Stat{}, ErrMalformed
	}
	var field [lastField + 1]int64 // By the manual's numbers.
	n, sign := firstField, int64(1)
	for _, c := range text[to+2:] {
		switch c {
		case ' ', '\n':
			n, sign = n+1, 1
		case '-':
			sign = -1
		default:
			field[n] = 10*field[n] + sign*int64(c-'0')
		}
		if n > lastField {
			break
		}
	}
	if n <= lastField {
		return Stat{}, ErrMalformed
	}
	return Stat{
		Name: text[from+1 : to], State: text[to+2], Parent: int(field[4]), Group: int(field[5]), Terminal: uint64(field[7]),
		KernelThread: field[9]&kernelThread != 0, ChildFaults: uint64(field[11]),
		Ticks: uint64(field[14] + field[15]), ChildTicks: uint64(field[16] + field[17]), Nice: int(field[19]), Threads: int(field[20]),
		Started: uint64(field[22]), Virtual: uint64(field[23]), ResidentPages: uint64(field[24]),
	}, nil
}

// Command is the name under which its work is summed up. That of a kernel thread is in brackets.
func (s Stat) Command() string {
	if !s.KernelThread {
		return string(s.Name)
	}
	name, _, _ := bytes.Cut(s.Name, []byte("/")) // kworker/3:1-events changes its name with each job.
	return "[" + string(name) + "]"
}
