// Package procs counts processes. It never reads a command line, since that blocks
// for as long as the process is stuck in the kernel.
package procs

import (
	"context"

	"homeostat/internal/units"
	"homeostat/sensors/internal/probe"
)

var (
	users      = probe.Observable{Name: "users", Description: "Distinct owners of processes", Unit: units.Count, MinChange: 5}
	rootProcs  = probe.Observable{Name: "rootprocs", Description: "Processes of root, kernel threads included", Unit: units.Count, MinChange: 30}
	otherProcs = probe.Observable{Name: "otherprocs", Description: "Processes of all other users", Unit: units.Count, MinChange: 30}
	zombies    = probe.Observable{Name: "zombies", Description: "Ended processes that their parent has not collected", Unit: units.Count, MinChange: 10, HarmlessLow: true}
)

// Sensor counts processes by owner, and zombies.
type Sensor struct {
	table   *Table
	zombies zombieScan
}

// New returns a sensor that reads table.
func New(table *Table) *Sensor { return &Sensor{table: table} }

// Observables implements probe.Sensor.
func (*Sensor) Observables() []probe.Observable {
	return []probe.Observable{users, rootProcs, otherProcs, zombies}
}

// Read implements probe.Sensor.
func (s *Sensor) Read(_ context.Context, round probe.Round) (probe.Report, error) {
	var report probe.Report
	source, err := s.table.Open(round)
	if err != nil {
		return report, err
	}
	defer source.Close()
	byOwner, total := map[uint32]int{}, 0
	for _, pid := range source.PIDs {
		uid, err := source.owner(pid)
		if OutOfSight(err) {
			continue
		} else if err != nil {
			return report, err
		}
		byOwner[uid]++
		total++
	}
	report.Add(users.Is(float64(len(byOwner))), rootProcs.Is(float64(byOwner[0])), otherProcs.Is(float64(total-byOwner[0])))
	if source.Restricted() {
		report.Notef("other users' processes are hidden and not counted; mount /proc without hidepid, or add the daemon's user to the group in its gid= option")
	}
	if !round.Off.Has(zombies.Name) {
		count, err := s.zombies.count(source, round.Number)
		if err != nil {
			report.Problemf("zombies: %v", err)
		}
		report.Add(zombies.IsIf(float64(count), err == nil))
	}
	return report, nil
}

// stagger is the number of samples over which every process is looked at again.
const stagger = 16

// Due reports whether it is the process's turn to be looked at again in this round.
func Due(pid int32, round uint64) bool {
	// The multiplication spreads PIDs that were handed out at a regular stride.
	return (uint64(uint32(pid)*2654435761>>16)+round)%stagger == 0
}

// zombieScan spreads the cost of reading states, which is twice that of counting owners.
// Each round reads new processes, known zombies, and a share of the rest.
type zombieScan struct {
	last, spare map[int32]bool
}

func (z *zombieScan) count(source *Source, round uint64) (int, error) {
	next := z.spare
	if next == nil {
		next = make(map[int32]bool, len(source.PIDs))
	}
	clear(next)
	count := 0
	for _, pid := range source.PIDs {
		zombie, seen := z.last[pid]
		if !seen || zombie || Due(pid, round) {
			state, err := source.state(pid)
			if OutOfSight(err) {
				continue
			} else if err != nil {
				return 0, err
			}
			zombie = state.zombie
		}
		next[pid] = zombie
		if zombie {
			count++
		}
	}
	z.last, z.spare = next, z.last
	return count, nil
}
