package procs

import "time"

// stagger is the number of samples over which every process is looked at again.
const stagger = 16

// Process identifies a process from one sample to the next.
type Process struct {
	PID int32
	// inode is that of its folder in /proc, which differs once the PID is used again.
	inode uint32
}

// Memo remembers a fact about each process that is costly to look up and seldom changes.
// It looks at a process in its first two samples, while it may still be setting itself up,
// and in every sixteenth after that if it has run meanwhile. The zero value is ready.
type Memo[T any] struct {
	// Both are in order of PID, as a listing is, so that one pass matches them up.
	last, spare []fact[T]
}

type fact[T any] struct {
	process Process
	value   T
	settled bool
	// cpu is the processor time that it had used before the fact was found.
	cpu time.Duration
}

// Lookup says how a Memo learns its fact, and what is done with it.
type Lookup[T any] struct {
	// Look finds the fact. A process that is OutOfSight is passed over.
	Look func(pid int32) (T, error)
	// Recheck, if set, picks out remembered facts that must be looked up every time.
	Recheck func(T) bool
	Use     func(pid int32, value T)
}

// Each gives Use the fact about every process of the source, in order.
func (m *Memo[T]) Each(source *Source, round uint64, q Lookup[T]) error {
	next, last := m.spare[:0], m.last
	for i, process := range source.processes {
		for len(last) > 0 && last[0].process.PID < process.PID {
			last = last[1:]
		}
		var known fact[T]
		seen := len(last) > 0 && last[0].process == process
		if seen {
			known = last[0]
		}
		cpu := source.cpuOf(i)
		if ran := cpu != known.cpu || cpu == unknownCPU; !known.settled || ran && due(process.PID, round) || q.Recheck != nil && q.Recheck(known.value) {
			value, err := q.Look(process.PID)
			if OutOfSight(err) {
				continue
			} else if err != nil {
				return err
			}
			known = fact[T]{process, value, seen, cpu}
		}
		next = append(next, known)
		q.Use(process.PID, known.value)
	}
	m.last, m.spare = next, m.last
	return nil
}

func due(pid int32, round uint64) bool {
	// The multiplication spreads PIDs that were handed out at a regular stride.
	return (uint64(uint32(pid)*2654435761>>16)+round)%stagger == 0
}
