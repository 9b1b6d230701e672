package demo

import (
	"math"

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

// appendUnits shares out the host's totals. Whatever a fault adds to them goes to the service behind it.
func (h *Host) appendUnits(readings []series.Reading, fault string) []series.Reading {
	value := func(name string) float64 { return h.values[h.columns[name]] }
	share := func(family string, total float64, of func(command) float64) {
		if fault == "" {
			h.calm[family] = total
		}
		usual := min(total, h.calm[family])
		for _, u := range h.units {
			own := of(u.command) * usual
			if fault != "" && u.fault == fault {
				own += total - usual
			}
			if family == series.ServiceTasks {
				own = math.Ceil(own)
			}
			readings = append(readings, u.observables[family].Is(own))
		}
	}
	share(series.ServiceCPU, processors*value("cpu"), func(c command) float64 { return c.cpu })
	share(series.ServiceMemory, value("mem_total")*value("mem_used")/100, func(c command) float64 { return c.memory })
	share(series.ServiceIO, value("io_writtendata"), func(c command) float64 { return c.disk })
	share(series.ServiceTasks, value("otherprocs"), func(c command) float64 { return c.count })
	for _, u := range h.units {
		readings = append(readings, u.observables[series.ServiceUp].Is(1), u.observables[series.ServiceRestarts].Is(0))
	}
	return readings
}
