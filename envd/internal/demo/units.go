package demo

import (
	"math"
	"slices"
	"time"

	"homeostat/internal/series"
	"homeostat/sensors"
)

const processors = 4

// unit is a simulated service, which runs one of the commands.
type unit struct {
	command
	observables map[string]series.Observable
}

func newUnits() (units []unit) {
	for _, c := range commands {
		if c.service == "" {
			continue
		}
		u := unit{c, sensors.ServiceObservables(c.service)}
		for family, o := range u.observables {
			o.Description, o.Sensor = o.Description+" (simulated)", "services"
			u.observables[family] = o
		}
		units = append(units, u)
	}
	return units
}

// shared are the families of which each service has a part of the host's total.
var shared = []string{series.ServiceCPU, series.ServiceMemory, series.ServiceIO, series.ServiceTasks}

// total returns the host's amount of one of the shared families, and a command's usual part of it.
func (h *Host) total(family string, c command) (total, part float64) {
	value := func(name string) float64 { return h.values[h.columns[name]] }
	switch family {
	case series.ServiceCPU:
		return processors * value("cpu"), c.cpu
	case series.ServiceMemory:
		return value("mem_total") * value("mem_used") / 100, c.memory
	case series.ServiceIO:
		return value("io_writtendata"), c.disk
	}
	return value("otherprocs"), c.count
}

// calm is where a total is kept for this time of the week.
func (h *Host) calm(family string) *float64 {
	ticks := h.calmWeek[family]
	return &ticks[int(h.tick.Sub(h.Start)/Interval)%len(ticks)]
}

// noteCalm is called at each tick of the simulation.
func (h *Host) noteCalm() {
	if h.fault(h.tick) == "" {
		for _, family := range shared {
			*h.calm(family), _ = h.total(family, command{})
		}
	}
}

// raises reports whether a command is behind the fault, and may add to the total of a family.
func raises(fault, family string) bool {
	switch fault {
	case "":
		return false
	case "memory leak":
		return family == series.ServiceMemory
	case "disk filling":
		return family == series.ServiceIO
	}
	return slices.ContainsFunc(commands, func(c command) bool { return c.fault == fault })
}

// share is a command's part of a total. In a fault the others go on as they did a week before, and the command behind it has the rest.
func (h *Host) share(family string, c command, fault string) float64 {
	total, part := h.total(family, c)
	if !raises(fault, family) {
		return part * total
	}
	usual := min(total, *h.calm(family))
	if c.fault == fault {
		return part*usual + total - usual
	}
	return part * usual
}

func (h *Host) appendUnits(readings []series.Reading, t time.Time) []series.Reading {
	fault := h.fault(t)
	for _, u := range h.units {
		for _, family := range shared {
			own := h.share(family, u.command, fault)
			if family == series.ServiceTasks {
				own = math.Ceil(own)
			}
			readings = append(readings, u.observables[family].Is(own))
		}
		readings = append(readings, u.observables[series.ServiceUp].Is(1), u.observables[series.ServiceRestarts].Is(h.starts(u.command, t)))
	}
	return readings
}
