package envd

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/datasets"
	"homeostat/sensors"
)

const (
	demoSeed = 7
	// The incident that is going on began demoFloodAge before the demo, and lasts demoFloodTime.
	demoFloodAge  = 20 * time.Minute
	demoFloodTime = 2 * time.Hour
)

// demoHost gives the daemon a simulated host's readings in place of the sensors'.
type demoHost struct {
	start       time.Time
	plan        []datasets.Incident
	observables []sensors.Observable
	// columns say where each name is among the simulation's values.
	columns map[string]int

	// mu lets a look at processes read the values beside the loop.
	mu         sync.Mutex
	simulation *datasets.Host
	tick       time.Time
	values     []float64
}

func newDemoHost(ctx context.Context, now time.Time) (*demoHost, error) {
	h := &demoHost{start: now.Add(-demoHistory).Truncate(5 * time.Minute), columns: map[string]int{}}
	flood := datasets.Incident{Name: "web flood", From: now.Add(-demoFloodAge), To: now.Add(demoFloodTime - demoFloodAge)}
	earlier := datasets.PlanIncidents(demoSeed, now.Add(-demoJudged), now.Add(-3*time.Hour))
	h.plan = append(slices.DeleteFunc(earlier, func(i datasets.Incident) bool { return i.Name == flood.Name }), flood)
	h.simulation = datasets.NewHost(datasets.HostOptions{Seed: demoSeed, Start: h.start, Interval: demoInterval, Zone: time.Local, Incidents: h.plan})
	for i, name := range h.simulation.Names() {
		h.columns[name] = i
	}
	return h, h.define(ctx)
}

// define takes units, minimum changes and limits from the real sensors, and none of their values.
// So the simulated host lacks what this one cannot measure, such as swap.
func (h *demoHost) define(ctx context.Context) error {
	actual, err := sensors.New(sensors.Settings{Packets: sensors.Packets{Off: true}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	for _, r := range actual.Sample(ctx).Readings {
		if _, simulated := h.columns[r.Name]; simulated {
			r.Description += " (simulated)"
			h.observables = append(h.observables, r.Observable)
		}
	}
	slices.SortFunc(h.observables, func(a, b sensors.Observable) int { return strings.Compare(a.Name, b.Name) })
	return actual.Close()
}

// readingsAt runs the simulation up to t. The readings are in the order of h.observables.
func (h *demoHost) readingsAt(t time.Time, withSources bool) []sensors.Reading {
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.tick.Before(t) {
		h.tick, h.values = h.simulation.Next()
	}
	readings := make([]sensors.Reading, len(h.observables))
	for i, o := range h.observables {
		if readings[i] = o.Is(h.values[h.columns[o.Name]]); withSources {
			readings[i].Sources = demoSources(o.Name, readings[i].Value, h.fault(t))
		}
	}
	return readings
}

func (h *demoHost) value(name string) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.values[h.columns[name]]
}

// fault names the incident that is planted at t, or nothing.
func (h *demoHost) fault(t time.Time) string {
	for _, i := range h.plan {
		if !t.Before(i.From) && t.Before(i.To) {
			return i.Name
		}
	}
	return ""
}

func (h *demoHost) Sample(context.Context) sensors.Sample {
	return sensors.Sample{
		Readings: h.readingsAt(time.Now(), true),
		Health:   []sensors.Health{{Sensor: demoName, Note: "this host is simulated, and so are its history, incidents and evidence"}},
	}
}

func (*demoHost) Reconfigure(sensors.Settings) error { return nil }
func (*demoHost) Names() map[string]string           { return nil }
func (*demoHost) BootTime() (time.Time, bool)        { return time.Time{}, false }
func (*demoHost) Close() error                       { return nil }
