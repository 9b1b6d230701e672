// Package procs counts processes. It reads a command line only to tell long names apart,
// since that blocks for as long as the process is stuck in the kernel.
package procs

import (
	"context"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

var (
	users      = series.Observable{Name: "users", Resource: series.Processes, Description: "Distinct owners of processes", Unit: units.Count, MinChange: 5}
	rootProcs  = series.Observable{Name: "rootprocs", Resource: series.RootProcesses, Description: "Processes of root, kernel threads included", Unit: units.Count, MinChange: 30}
	otherProcs = series.Observable{Name: "otherprocs", Resource: series.OtherProcesses, Description: "Processes of all other users", Unit: units.Count, MinChange: 30}
	zombies    = series.Observable{Name: "zombies", Resource: series.Zombies, Description: "Ended processes that their parent has not collected", Unit: units.Count, MinChange: 10, Harmless: series.Directions{Low: true}}
)

// Sensor counts processes by owner, and zombies.
type Sensor struct {
	table   *Table
	owners  Memo[uint32]
	zombies Memo[bool]
}

// New returns a sensor that reads table.
func New(table *Table) *Sensor { return &Sensor{table: table} }

// Observables implements sensing.Sensor.
func (*Sensor) Observables() []series.Observable {
	return []series.Observable{users, rootProcs, otherProcs, zombies}
}

// Read implements sensing.Sensor.
func (s *Sensor) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	source, err := s.table.Open(round)
	if err != nil {
		return report, err
	}
	defer source.Close()
	byOwner, total := map[uint32]int{}, 0
	err = s.owners.Each(source, round.Number, Lookup[uint32]{Look: source.owner, Use: func(_ int32, uid uint32) {
		byOwner[uid]++
		total++
	}})
	if err != nil {
		return report, err
	}
	report.Add(users.Is(float64(len(byOwner))), rootProcs.Is(float64(byOwner[0])), otherProcs.Is(float64(total-byOwner[0])))
	if source.Restricted() {
		report.Notef("other users' processes are hidden and not counted; mount /proc without hidepid, or add the daemon's user to the group in its gid= option")
	}
	if !round.Off.Has(zombies.Name) {
		count, err := s.countZombies(source, round.Number)
		if err != nil {
			report.Problemf("zombies: %v", err)
		}
		report.Add(zombies.IsIf(float64(count), err == nil))
	}
	return report, nil
}

func (s *Sensor) countZombies(source *Source, round uint64) (count int, err error) {
	err = s.zombies.Each(source, round, Lookup[bool]{
		Look:    source.zombie,
		Recheck: func(zombie bool) bool { return zombie },
		Use: func(_ int32, zombie bool) {
			if zombie {
				count++
			}
		},
	})
	return count, err
}
