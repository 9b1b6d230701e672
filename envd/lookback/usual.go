package lookback

import (
	"cmp"
	"context"
	"slices"
	"time"

	"homeostat/envd/internal/timeline"
	"homeostat/internal/series"
)

// around is how far to each side of a time of day its samples are taken. It is short, so that a nightly job is usual.
const around = 5 * time.Minute

type processKey struct{ command, user, service string }

func keyOf(p *series.Process) processKey { return processKey{p.Command, p.User, p.Service} }

// precedent is the processes of some earlier samples.
type precedent struct {
	samples int
	usages  map[processKey][]series.Usage
}

// compare sets processes beside their medians at this time in the three weeks before; failing that, in the three
// days before; and failing that, in the last hour.
func (f Folder) compare(ctx context.Context, processes []series.Process, t time.Time) (compared []Process, with string) {
	if len(processes) == 0 {
		return []Process{}, ""
	}
	p := precedent{usages: map[processKey][]series.Usage{}}
	for _, choice := range []struct {
		days  int
		words string
	}{{7, "this time of the week"}, {1, "this time of day"}} {
		for back := 1; back <= 3 && with == ""; back++ {
			then := t.AddDate(0, 0, -back*choice.days)
			p.gather(ctx, f, then.Add(-around), then.Add(around))
		}
		if p.samples > 0 {
			with = cmp.Or(with, choice.words)
		}
	}
	if with == "" {
		if p.gather(ctx, f, t.Add(-time.Hour), t); p.samples > 0 {
			with = "the hour before"
		}
	}
	for _, process := range processes {
		c := Process{Process: process, Usual: p.usual(keyOf(&process))}
		if with != "" {
			c.Excess = excess(process.Usage, *cmp.Or(c.Usual, new(series.Usage)))
		}
		compared = append(compared, c)
	}
	slices.SortStableFunc(compared, func(a, b Process) int {
		return cmp.Or(cmp.Compare(b.Excess, a.Excess), cmp.Compare(b.CPU, a.CPU), cmp.Compare(b.Memory, a.Memory))
	})
	return compared, with
}

func excess(u, usual series.Usage) float64 {
	const matteringCPU, matteringMemory, matteringIO = 20, 256 << 20, 5 << 20
	most := max((u.CPU-usual.CPU)/max(usual.CPU, matteringCPU), (u.Memory-usual.Memory)/max(usual.Memory, matteringMemory), (u.IO-usual.IO)/max(usual.IO, matteringIO))
	if most < 1 {
		return 0
	}
	return most
}

// gather takes what can be read. Without it there is only less to compare with.
func (p *precedent) gather(ctx context.Context, f Folder, from, to time.Time) {
	_ = timeline.ScanProcesses(ctx, string(f), from, func(t time.Time, processes []series.Process) bool {
		if !t.Before(to) {
			return false
		}
		p.samples += min(1, len(processes))
		for i := range processes {
			key := keyOf(&processes[i])
			p.usages[key] = append(p.usages[key], processes[i].Usage)
		}
		return true
	})
}

// usual is the median of the samples that have the process, or nil if under a third do.
func (p *precedent) usual(key processKey) *series.Usage {
	usages := p.usages[key]
	if len(usages) == 0 || 3*len(usages) < p.samples {
		return nil
	}
	median := func(of func(series.Usage) float64) float64 {
		slices.SortFunc(usages, func(a, b series.Usage) int { return cmp.Compare(of(a), of(b)) })
		return of(usages[(len(usages)-1)/2])
	}
	return &series.Usage{
		CPU:    median(func(u series.Usage) float64 { return u.CPU }),
		Memory: median(func(u series.Usage) float64 { return u.Memory }),
		IO:     median(func(u series.Usage) float64 { return u.IO }),
	}
}
