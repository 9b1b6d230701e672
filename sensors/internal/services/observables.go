// Package services finds a host's systemd services and containers from its cgroups, v2 or v1, and measures
// each. Where no unit has a cgroup, long-lived processes are grouped by command. It uses no runtime's socket.
package services

import (
	"time"

	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

const (
	// window is how far back starts and kills are counted, so that those between two samples add up.
	window = 10 * time.Minute
	// windowSamples shortens it for starts at short intervals, so that a frequent job has filled it before anything is judged.
	windowSamples = 60
	// nearLimit is the share of a service's own limit from which it is past a fixed limit.
	nearLimit = 0.9
)

// observables are the series of one service.
type observables struct {
	up, cpu, mem, io, tasks, fds, throttled, restarts, oom series.Observable
}

func (o *observables) all() []series.Observable {
	return []series.Observable{o.up, o.cpu, o.mem, o.io, o.tasks, o.fds, o.throttled, o.restarts, o.oom}
}

// Describe returns the series of a service, by family.
func Describe(name string) map[string]series.Observable {
	byFamily := map[string]series.Observable{}
	for _, o := range new(observablesOf(&record{Name: name, Label: sensing.Plain(name), Established: true})).all() {
		byFamily[o.Family] = o
	}
	return byFamily
}

// observablesOf returns the series of a service. What a restart lowers, such as memory, is harmless when low.
func observablesOf(k *record) observables {
	subject := series.Subject{Kind: series.Service, Name: k.Name, Label: k.Label}
	if k.Origin == unit {
		subject.Unit = k.Name + ".service"
	}
	of := func(family, what string, o series.Observable) series.Observable {
		o.Name, o.Description = family, plaintext.Safe(k.Name)+": "+what
		if !k.Established {
			o.Lifetime = newcomerPlace
		}
		// The agent's work answers trouble. If it counted as trouble too, a countermeasure would feed on itself.
		if k.Name == "envagent" && (family == series.ServiceCPU || family == series.ServiceIO || family == series.ServiceTasks) {
			o.Harmless = series.Directions{High: true, Low: true}
		}
		return o.Of(subject)
	}
	low, starts := series.Directions{Low: true}, 2.5
	if k.Job { // Starting is what it does, and a few starts more are no crash loop.
		starts = 4.5
	}
	return observables{
		up: of(series.ServiceUp, "1 while it runs, and 0 while it does not",
			series.Observable{Resource: series.Running, Unit: units.Count, MinChange: 0.5, Harmless: series.Directions{High: true, Low: k.Job}}),
		cpu: of(series.ServiceCPU, "processor time, in percent of one core",
			series.Observable{Resource: series.CPU, Unit: units.Percent, MinChange: 20, Harmless: series.Directions{Low: k.Job}}),
		mem: of(series.ServiceMemory, "memory that cannot be reclaimed",
			series.Observable{Resource: series.Memory, Unit: units.Bytes, MinChange: 32 << 20, Harmless: low}),
		io: of(series.ServiceIO, "bytes read from and written to disks",
			series.Observable{Resource: series.DiskIO, Unit: units.BytesPerSecond, MinChange: 5 << 20, Harmless: low}),
		tasks: of(series.ServiceTasks, "processes and threads",
			series.Observable{Resource: series.Tasks, Unit: units.Count, MinChange: 20, Harmless: low}),
		fds: of(series.ServiceFDs, "open descriptors of its fullest process, against that one's limit",
			series.Observable{
				Resource: series.Descriptors, Unit: units.Percent, MinChange: 10, Harmless: low,
				LimitAbove: new(100 * nearLimit), RunsOut: series.Bound{Direction: "high", At: 100},
			}),
		throttled: of(series.ServiceThrottled, "periods in which it was held back by its CPU quota",
			series.Observable{Resource: series.CPU, Unit: units.Percent, MinChange: 20, Harmless: low}),
		restarts: of(series.ServiceRestarts, "starts in the last ten minutes",
			series.Observable{Resource: series.Running, Unit: units.Count, MinChange: starts, Harmless: low}),
		oom: of(series.ServiceOOM, "processes killed for want of memory in the last ten minutes",
			series.Observable{Resource: series.Memory, Unit: units.Count, MinChange: 0.5, Harmless: low, LimitAbove: new(0.0)}),
	}
}
