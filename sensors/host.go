package sensors

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"homeostat/internal/series"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
	"homeostat/sensors/internal/system"
)

// Host samples one host. One goroutine takes the samples, and any may call the other methods.
type Host struct {
	names     *sensing.Names
	processes *procs.Table
	// closed is done once Close is called, which cuts short a sample in progress.
	closed context.Context
	close  context.CancelFunc

	mu        sync.Mutex
	round     sensing.Round
	active    []*runner
	entropies entropies
	// readings and given, which has their names, are used again for each sample.
	readings []series.Reading
	given    map[string]bool
	// labels are those of services, as their sensor last gave them.
	labels map[string]string
	// claims maps each name that the settings have chosen to its sensor.
	claims map[string]string
	// runners also holds those no longer wanted whose call is outstanding, in case they return.
	runners map[string]*runner
}

// New checks the settings and prepares the sensors. It measures nothing yet.
func New(settings Settings) (*Host, error) {
	h := &Host{
		names:     sensing.NewNames(settings.Names, settings.clock()()),
		processes: new(procs.Table),
		round:     sensing.Round{StateDir: settings.StateDir},
		entropies: entropies{},
		given:     map[string]bool{},
		runners:   map[string]*runner{},
	}
	if err := h.Reconfigure(settings); err != nil {
		return nil, err
	}
	h.closed, h.close = context.WithCancel(context.Background())
	return h, nil
}

// Reconfigure applies new settings, or on error none of them. Sensors that are
// unchanged keep their baselines, and a hung one is not called a second time.
func (h *Host) Reconfigure(settings Settings) error {
	plans, err := settings.plans(h.processes, h.names)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.round.Root, h.round.Now = filepath.Clean(cmp.Or(settings.Root, "/")), settings.clock()
	h.round.Off = slices.Clone(settings.Off)
	h.active, h.claims = nil, map[string]string{}
	for _, p := range plans {
		for _, o := range p.sensor.Observables() {
			if p.chosenNames() {
				h.claims[o.Name] = p.name
			}
		}
		if !p.wanted(h.round.Off) {
			continue
		}
		r := cmp.Or(h.runners[p.name], new(runner))
		if r.sensor == nil || r.definition != p.definition {
			r.adopt(p)
		}
		h.runners[p.name], h.active = r, append(h.active, r)
	}
	h.stopInactive()
	return nil
}

// stopInactive stops the runners that are not active, and forgets those that have come to rest.
func (h *Host) stopInactive() {
	for name, r := range h.runners {
		if slices.Contains(h.active, r) {
			continue
		}
		r.stop()
		if !r.call.Busy() {
			delete(h.runners, name)
		}
	}
}

// Sample runs all sensors side by side, and returns when ctx is done at the latest.
// A sensor that has not answered has its observables unknown, and is left to finish.
// The readings are valid until the next sample.
func (h *Host) Sample(ctx context.Context) Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	var sample Sample
	if h.closed.Err() != nil {
		return sample
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.closed, cancel)()

	h.round.Number++
	h.round.Budget = maxTimeout
	if deadline, ok := ctx.Deadline(); ok {
		h.round.Budget = time.Until(deadline)
	}
	for _, r := range h.active {
		r.begin(h.round)
	}
	sample.Readings = h.readings[:0]
	given := h.given
	clear(given)
	var commands []sensing.Command
	for _, r := range h.active {
		report, health := r.collect(ctx)
		if commands = append(commands, report.Commands...); report.Labels != nil {
			h.labels = report.Labels
		}
		for _, reading := range report.Readings {
			if owner := h.claims[reading.Name]; owner != "" && owner != r.name || given[reading.Name] {
				health.Note = cmp.Or(health.Note, reading.Name+" is left out, as another observable has that name")
				continue
			}
			reading.Sensor, given[reading.Name] = r.name, true
			sample.Readings = append(sample.Readings, reading)
		}
		sample.Health = append(sample.Health, health)
	}
	sample.Processes = procs.Heaviest(commands, h.labels)
	off := func(r series.Reading) bool {
		return h.round.Off.Has(r.Name) || r.EntropyOf != "" && h.round.Off.Has(r.EntropyOf)
	}
	sample.Readings = slices.DeleteFunc(h.entropies.extend(sample.Readings), off)
	h.readings = sample.Readings
	return sample
}

// Names returns the names given to instances, for Settings.Names in the next run. Their number is bounded.
func (h *Host) Names() map[string]string { return h.names.All() }

// BootTime returns when the host started, by its present wall clock.
func (h *Host) BootTime() (time.Time, bool) {
	h.mu.Lock()
	round := h.round
	h.mu.Unlock()
	return system.BootTime(round)
}

// Close ends measuring commands and releases files. It does not wait for hung sensors.
func (h *Host) Close() error {
	h.close()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.active = nil
	h.stopInactive()
	// The caller may exit next, so commands need a moment to be sent their signal.
	for deadline := time.Now().Add(stopGrace / 2); len(h.runners) > 0 && time.Now().Before(deadline); h.stopInactive() {
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

func (s Settings) clock() func() time.Time {
	if s.Now == nil {
		return time.Now
	}
	return s.Now
}

// entropies holds the names of the observables that have had enough events for an entropy.
// Only they are given a second series, so idle services cost none.
type entropies map[string]bool

// extend appends the readings of entropy that go with readings.
func (e entropies) extend(readings []series.Reading) []series.Reading {
	for _, r := range readings {
		var percent float64
		enough := r.Known && r.Sources.HasEntropy()
		if enough {
			e[r.Name], percent = true, r.Sources.Entropy
		}
		if e[r.Name] {
			readings = append(readings, r.Entropy().IsIf(percent, enough))
		}
	}
	return readings
}
