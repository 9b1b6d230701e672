// Package proctable lists the host's processes.
package proctable

import "time"

// ID names one process, and no later one that is given its number.
type ID struct {
	PID int
	// Birth is when it started, in a unit of the system's own.
	Birth uint64
}

// Process is a row of the table.
type Process struct {
	ID
	Parent, Group int
	// UID is the effective user.
	UID int
	// State is ps's letter, such as R, S or Z.
	State string
	// Terminal is "?" for none.
	Terminal      string
	Nice, Threads int
	// Virtual and Resident are in KiB.
	Virtual, Resident int64
	// MemoryShare is Resident as a percentage of the host's memory.
	MemoryShare float64
	Started     time.Time
	CPU         time.Duration
	// Command has the arguments joined by spaces or, if there are none, the name in brackets.
	Command string
}

// Zombie is true for a process that has ended, and waits only for its parent to notice.
func (p Process) Zombie() bool { return p.State == "Z" && p.Threads <= 1 }

// Lineage returns the process numbered pid and its ancestors, by number.
func Lineage(table []Process, pid int) map[int]bool {
	parents := make(map[int]int, len(table))
	for _, p := range table {
		parents[p.PID] = p.Parent
	}
	lineage := map[int]bool{}
	for ; pid > 0 && !lineage[pid]; pid = parents[pid] {
		lineage[pid] = true
	}
	return lineage
}
