package demo

import (
	"math"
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

// share is a command's part of a total. Whatever a fault adds to that goes to the command behind it.
func (h *Host) share(family string, c command, fault string) float64 {
	total, part := h.total(family, c)
	if fault == "" {
		h.calm[family] = total
	}
	usual := min(total, h.calm[family])
	if fault != "" && c.fault == fault {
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
