// Package demo dresses the simulated host as a real one: with sensors, remote addresses and processes.
package demo

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/datasets"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
	"homeostat/sensors"
)

const (
	// Name stands for the host's name.
	Name = "demo"
	// Interval is the time between live samples. It is not much shorter than that of the history, or the learner
	// would widen its bands for the finer samples.
	Interval = 20 * time.Second
	// Judged is the last part of history, which has incidents.
	Judged = 4 * 7 * 24 * time.Hour

	history = 8 * 7 * 24 * time.Hour
	// recent is the part that has one of each kind.
	recent = 10 * 24 * time.Hour
	seed   = 7
	// The incident that is going on began floodAge before the demo, and lasts floodTime.
	floodAge  = 20 * time.Minute
	floodTime = 2 * time.Hour
)

// Host gives the daemon a simulated host's readings in place of the sensors'.
type Host struct {
	// Start is when its history begins.
	Start time.Time
	// Observables are sorted by name.
	Observables []series.Observable

	plan []datasets.Incident
	// columns say where each name is among the simulation's values.
	columns map[string]int

	// mu lets a look at processes read the values beside the loop.
	mu         sync.Mutex
	simulation *datasets.Host
	tick       time.Time
	values     []float64
	// units are its services, and calmWeek has the totals that they last shared without a fault, at each tick of the week.
	units    []unit
	calmWeek map[string][]float64
}

// NewHost plans eight weeks up to now. It samples the real host once, within ctx.
func NewHost(ctx context.Context, now time.Time) (*Host, error) {
	h := &Host{Start: now.Add(-history).Truncate(5 * time.Minute), columns: map[string]int{}}
	flood := datasets.Incident{Name: "web flood", From: now.Add(-floodAge), To: now.Add(floodTime - floodAge)}
	earlier := datasets.PlanIncidents(seed, now.Add(-recent), now.Add(-3*time.Hour))
	old := slices.DeleteFunc(datasets.PlanIncidents(seed, now.Add(-Judged), now.Add(-2*7*24*time.Hour)), func(i datasets.Incident) bool {
		return i.Name != "memory leak" && i.Name != "runaway processes"
	})
	earlier = append(old, earlier...)
	h.plan = append(slices.DeleteFunc(earlier, func(i datasets.Incident) bool { return i.Name == flood.Name }), flood)
	h.simulation = datasets.NewHost(datasets.HostOptions{Seed: seed, Start: h.Start, Interval: Interval, Zone: time.Local, Incidents: h.plan})
	for i, name := range h.simulation.Names() {
		h.columns[name] = i
	}
	h.units, h.calmWeek = newUnits(), map[string][]float64{}
	for _, family := range shared {
		h.calmWeek[family] = make([]float64, 7*24*time.Hour/Interval)
	}
	return h, h.define(ctx)
}

// define takes units, minimum changes and limits from the real sensors, and none of their values.
// So the simulated host lacks what this one cannot measure, such as swap.
func (h *Host) define(ctx context.Context) error {
	actual, err := sensors.New(sensors.Settings{Packets: sensors.Packets{Off: true}})
	if err != nil {
		return err
	}
	for _, r := range actual.Sample(ctx).Readings {
		if _, simulated := h.columns[r.Name]; simulated {
			r.Description += " (simulated)"
			h.Observables = append(h.Observables, r.Observable)
		}
	}
	slices.SortFunc(h.Observables, func(a, b series.Observable) int { return strings.Compare(a.Name, b.Name) })
	return actual.Close()
}

// Past yields the rounds of the weeks before now: a sample in five minutes, and for the last two days one a minute.
func (h *Host) Past(now time.Time) iter.Seq[*pipeline.Input] {
	return func(yield func(*pipeline.Input) bool) {
		for t, interval := h.Start, 5*time.Minute; now.Sub(t) > Interval; t = t.Add(interval) {
			if now.Sub(t) <= 2*24*time.Hour {
				interval = time.Minute
			}
			if !yield(&pipeline.Input{Time: t, Interval: interval, Readings: h.readingsAt(t, now.Sub(t) <= Judged)}) {
				return
			}
		}
	}
}

// readingsAt runs the simulation up to t. The readings are in the order of h.Observables, and then of its services.
func (h *Host) readingsAt(t time.Time, withSources bool) []series.Reading {
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.tick.Before(t) {
		h.tick, h.values = h.simulation.Next()
		h.noteCalm()
	}
	readings := make([]series.Reading, len(h.Observables))
	for i, o := range h.Observables {
		if readings[i] = o.Is(h.values[h.columns[o.Name]]); withSources {
			readings[i].Sources = sources(o.Name, readings[i].Value, h.fault(t))
		}
	}
	return h.appendUnits(readings, t)
}

func (h *Host) value(name string) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.values[h.columns[name]]
}

// fault names the incident that is planted at t, or nothing.
func (h *Host) fault(t time.Time) string {
	for _, i := range h.plan {
		if !t.Before(i.From) && t.Before(i.To) {
			return i.Name
		}
	}
	return ""
}

// Sample gives the readings of this moment.
func (h *Host) Sample(context.Context) sensors.Sample {
	now := time.Now()
	return sensors.Sample{
		Readings: h.readingsAt(now, true), Processes: h.Processes(now),
		Health: []series.Health{{Sensor: Name, Note: "this host is simulated, and so are its history, incidents and evidence"}},
	}
}
