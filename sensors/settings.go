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
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
	"homeostat/sensors/internal/services"
	"homeostat/sensors/internal/sockets"
	"homeostat/sensors/internal/system"
)

// The most that a user may add. Every observable costs memory and history.
const (
	maxPorts    = 256
	maxMeasures = 256
	maxScrapes  = 16
)

// reserved are the built-in names that a measure or a port cannot have. Any other gives way to one that
// does, so that a new sensor never breaks anyone's settings.
var reserved = series.Globs{
	"users", "rootprocs", "otherprocs", "zombies", "loadavg", "cpu", "iowait", "mem_used", "mem_total", "mem_free", "mem_cached",
	"swap_used", "mem_swap", "mem_freeswap", "pressure_cpu", "pressure_memory", "pressure_io", "diskfree", "inodesfree",
	"io_reads", "io_writes", "io_readdata", "io_writtendata", "net_in", "net_out", "conntrack", "temp[0-3]",
}

// Settings say what to measure. The zero value measures this host with the defaults.
type Settings struct {
	// Root is where /proc, /sys and the mount points are found; empty means "/".
	// The paths of Measures are taken as written.
	Root string
	// Ports adds services by name, each giving NAME_in and NAME_out. A built-in name moves that service.
	Ports    map[string]uint16
	Measures []Measure
	Scrapes  []Scrape
	Packets  Packets
	// Offline runs no command and contacts no server. Their observables are unknown.
	Offline bool
	// Off holds names or globs of observables to leave out. A sensor with all off does no work.
	Off []string
	// Names is what Host.Names returned in an earlier run. Reconfigure ignores it.
	Names map[string]string
	// StateDir is a folder for what sensors must know after a restart; empty keeps nothing. Reconfigure ignores it.
	StateDir string
	// Now times rates, and must never step; nil means time.Now, whose differences are monotonic.
	Now func() time.Time
}

// Validate reports every problem with the settings, each on a line with its remedy.
func (s Settings) Validate() error {
	_, err := s.plans(nil, nil)
	return err
}

// Dropped returns the names and globs of the user's own observables that next no longer asks for.
func (s Settings) Dropped(next Settings) series.Globs {
	own := func(s Settings) (names series.Globs) {
		plans, _ := s.plans(nil, nil) // The settings have been checked.
		for _, p := range plans {
			for _, o := range p.sensor.Observables() {
				if p.measure != "" {
					names = append(names, o.Name)
				}
			}
		}
		return names
	}
	kept := own(next)
	return slices.DeleteFunc(own(s), func(name string) bool { return slices.Contains(kept, name) })
}

// plans checks the settings and builds every sensor, none of which has touched the host yet.
func (s Settings) plans(processes *procs.Table, names *sensing.Names) ([]plan, error) {
	if len(s.Ports) > maxPorts || len(s.Measures) > maxMeasures {
		return nil, fmt.Errorf("%d ports and %d measures are too many; keep to %d and %d", len(s.Ports), len(s.Measures), maxPorts, maxMeasures)
	}
	if len(s.Scrapes) > maxScrapes {
		return nil, fmt.Errorf("%d scrapes are too many; keep to %d", len(s.Scrapes), maxScrapes)
	}
	plans, problems := s.builtin(processes, names), slices.Concat(s.portProblems(), s.offProblems(), s.Packets.problems())
	add := func(table string, index int, name string, p plan, faults []error) {
		label := fmt.Sprintf("%s %.70q", table, name)
		if name == "" {
			label = fmt.Sprintf("%s number %d", table, index+1)
		}
		for _, fault := range faults {
			problems = append(problems, fmt.Errorf("%s: %w", label, fault))
		}
		if s.Offline && p.external {
			p.sensor, p.definition = idle{p.sensor}, "idle "+p.definition
		}
		plans = append(plans, p)
	}
	for i, m := range s.Measures {
		p, faults := m.plan(processes)
		add("measure", i, m.Name, p, faults)
	}
	for i, job := range s.Scrapes {
		p, faults := job.plan()
		add("scrape", i, job.Name, p, faults)
	}
	return plans, errors.Join(append(problems, nameClashes(plans)...)...)
}

func (s Settings) builtin(processes *procs.Table, names *sensing.Names) []plan {
	diskstats := new(system.Diskstats)
	plans := []plan{
		{name: "processes", sensor: procs.New(processes)},
		{name: "load", sensor: system.Load{}},
		{name: "cpu", sensor: new(system.CPU)},
		{name: "memory", sensor: system.Memory{}},
		{name: "pressure", sensor: new(system.Pressure)},
		{name: "filesystems", sensor: disk.New(names, disk.Statfs), instances: true},
		{name: "disks", sensor: system.NewDiskTraffic(diskstats)},
		{name: "disk latency", sensor: &system.Disks{Stats: diskstats}},
		{name: "network", sensor: system.NewNetworkTraffic()},
		{name: "tcp", sensor: new(sockets.TCP)},
		{name: "listeners", sensor: new(sockets.Listeners)},
		{name: "kernel tables", sensor: system.Tables{}},
		{name: "kernel log", sensor: new(system.KernelLog)},
		{name: "conntrack", sensor: system.Conntrack{}},
		{name: "temperature", sensor: new(system.Temperature)},
		{name: "services", sensor: services.New(processes)},
		{name: "sockets", sensor: sockets.New(sockets.Services(s.Ports), processes), definition: fmt.Sprint(s.Ports), peers: true},
	}
	if heaviest := procs.NewHeaviest(processes); heaviest != nil && !s.Offline {
		plans = append(plans, plan{name: "process_record", sensor: heaviest, unobserved: true})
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
			if !p.chosenNames() || series.IsGlob(o.Name) {
				continue
			}
			if taken[o.Name] && o.Name != "" || reserved.Has(o.Name) {
				problems = append(problems, fmt.Errorf("two observables are named %q; give the measure, scrape or port another name", o.Name))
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
