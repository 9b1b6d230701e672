package culprits

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
)

// A command's memory must move by this many bytes to count as a change.
const leastMemoryChange = 8 << 20

// Baseline is the commands that ran when all was normal. It never changes once taken.
type Baseline struct {
	Time time.Time
	use  map[use]amount
	// processes and services have what each used.
	processes map[evidence.Process]usage
	services  map[string]usage
}

// use is a command, as far as an observable can select it.
type use struct {
	name         string
	root, zombie bool
}

type amount struct{ processes, resident float64 }

// TakeBaseline reads each process once.
func TakeBaseline(ctx context.Context, proc string, now time.Time) (*Baseline, error) {
	d, b := &procDir{path: proc}, &Baseline{Time: now, use: map[use]amount{}}
	b.processes, b.services = map[evidence.Process]usage{}, map[string]usage{}
	uptime := d.uptime()
	whole, err := d.each(ctx, func(p *process) {
		if d.identify(p) {
			d.addDiskBytes(p)
			b.add(p)
			b.addUsage(p, uptime)
		}
	})
	if err == nil && !whole {
		err = errors.New("there were too many processes to read")
	}
	return b, err
}

func (b *Baseline) add(p *process) {
	key := use{p.name, p.uid == 0, p.zombie}
	b.use[key] = amount{b.use[key].processes + 1, b.use[key].resident + float64(p.resident)}
}

func (b *Baseline) byCommand(f Focus) map[string]float64 {
	totals := map[string]float64{}
	for key, a := range b.use {
		if !f.selects(key.root, key.zombie) {
			continue
		}
		if f.By == evidence.Memory {
			totals[key.name] += a.resident
		} else {
			totals[key.name] += a.processes
		}
	}
	return totals
}

// changes lists the commands that have grown or shrunk most.
func (b *Baseline) changes(now table, f Focus) []evidence.Change {
	present := Baseline{use: map[use]amount{}}
	for _, p := range now {
		present.add(p)
	}
	before, after, least := b.byCommand(f), present.byCommand(f), 1.0
	if f.By == evidence.Memory {
		least = leastMemoryChange
	}
	for name := range before {
		after[name] += 0
	}
	var changes []evidence.Change
	for name, value := range after {
		if math.Abs(value-before[name]) >= least {
			changes = append(changes, evidence.Change{Name: label(name), Before: before[name], Now: value})
		}
	}
	slices.SortFunc(changes, func(a, b evidence.Change) int {
		return cmp.Or(cmp.Compare(math.Abs(b.Now-b.Before), math.Abs(a.Now-a.Before)), cmp.Compare(b.Now, a.Now), cmp.Compare(a.Name, b.Name))
	})
	return slices.Clone(changes[:min(len(changes), topCommands)])
}
