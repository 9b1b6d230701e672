package sensors

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/sensors/internal/disk"
	"homeostat/sensors/internal/probe"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sockets"
	"homeostat/sensors/internal/system"
)

// The most that a user may add. Every observable costs memory and history.
const (
	maxPorts    = 256
	maxMeasures = 256
)

// Settings say what to measure. The zero value measures this host with the defaults.
type Settings struct {
	// Root is where /proc, /sys and the mount points are found; empty means "/".
	// The paths of Measures are taken as written.
	Root string
	// Ports adds services by name, each giving NAME_in and NAME_out. A built-in name moves that service.
	Ports    map[string]uint16
	Measures []Measure
	Packets  Packets
	// Off holds names or globs of observables to leave out. A sensor with all off does no work.
	Off []string
	// Names is what Host.Names returned in an earlier run. Reconfigure ignores it.
	Names map[string]string
	// Now times rates, and must never step; nil means time.Now, whose differences are monotonic.
	Now func() time.Time
}

// Validate reports every problem with the settings, each on a line with its remedy.
func (s Settings) Validate() error {
	_, err := s.plans(nil, nil)
	return err
}

// plans checks the settings and builds every sensor, none of which has touched the host yet.
func (s Settings) plans(processes *procs.Table, names *probe.Names) ([]plan, error) {
	if len(s.Ports) > maxPorts || len(s.Measures) > maxMeasures {
		return nil, fmt.Errorf("%d ports and %d measures are too many; keep to %d and %d", len(s.Ports), len(s.Measures), maxPorts, maxMeasures)
	}
	plans, problems := s.builtin(processes, names), slices.Concat(s.portProblems(), s.offProblems(), s.Packets.problems())
	for i, m := range s.Measures {
		p, faults := m.plan(processes)
		label := fmt.Sprintf("measure %.70q", m.Name)
		if m.Name == "" {
			label = fmt.Sprintf("measure number %d", i+1)
		}
		for _, fault := range faults {
			problems = append(problems, fmt.Errorf("%s: %w", label, fault))
		}
		plans = append(plans, p)
	}
	return plans, errors.Join(append(problems, nameClashes(plans)...)...)
}

func (s Settings) builtin(processes *procs.Table, names *probe.Names) []plan {
	plans := []plan{
		{name: "processes", sensor: procs.New(processes)},
		{name: "load", sensor: system.Load{}},
		{name: "cpu", sensor: new(system.CPU)},
		{name: "memory", sensor: system.Memory{}},
		{name: "pressure", sensor: new(system.Pressure)},
		{name: "filesystems", sensor: disk.New(names, disk.Statfs), instances: true},
		{name: "disks", sensor: system.NewDiskTraffic()},
		{name: "network", sensor: system.NewNetworkTraffic()},
		{name: "conntrack", sensor: system.Conntrack{}},
		{name: "temperature", sensor: new(system.Temperature)},
		{name: "sockets", sensor: sockets.New(sockets.Services(s.Ports), processes), definition: fmt.Sprint(s.Ports), peers: true},
	}
	plans = append(plans, s.packetPlans()...)
	for i := range plans {
		plans[i].timeout = builtinTimeout
	}
	return plans
}

func (s Settings) portProblems() (problems []error) {
	for _, name := range slices.Sorted(maps.Keys(s.Ports)) {
		if err := feed.ValidName(series.EntropyName(name + "_new_out")); err != nil {
			problems = append(problems, fmt.Errorf("port %.70q: %w", name, err))
		}
		if s.Ports[name] == 0 {
			problems = append(problems, fmt.Errorf("port %.70q is 0; give a number from 1 to 65535", name))
		}
	}
	return problems
}

func (s Settings) offProblems() (problems []error) {
	for _, pattern := range s.Off {
		if err := series.CheckGlob(pattern); err != nil {
			problems = append(problems, fmt.Errorf("off: %w", err))
		}
	}
	return problems
}

func nameClashes(plans []plan) (problems []error) {
	taken := map[string]bool{}
	for _, p := range plans {
		for _, o := range p.sensor.Observables() {
			if taken[o.Name] && o.Name != "" {
				problems = append(problems, fmt.Errorf("two observables are named %q; give the measure or port another name", o.Name))
			}
			if strings.HasPrefix(o.Name, disk.SpaceName+"_") || strings.HasPrefix(o.Name, disk.InodesName+"_") {
				problems = append(problems, fmt.Errorf("name %q is kept for a filesystem; choose another beginning", o.Name))
			}
			taken[o.Name] = true
		}
	}
	for _, p := range plans {
		for _, o := range p.sensor.Observables() {
			if p.peers && taken[series.EntropyName(o.Name)] {
				problems = append(problems, fmt.Errorf("name %q is kept for the entropy of %s; choose another ending", series.EntropyName(o.Name), o.Name))
			}
		}
	}
	return problems
}
