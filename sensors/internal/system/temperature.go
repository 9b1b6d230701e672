package system

import (
	"context"
	"strconv"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

// Temperature measures the kernel's first thermal zones, on hosts that have any.
type Temperature struct {
	// answered marks the zones that have ever given a reading. Many a board lists one that never does.
	answered [4]bool
}

// Observables implements sensing.Sensor.
func (t *Temperature) Observables() []series.Observable {
	zones := make([]series.Observable, len(t.answered))
	for i := range zones {
		number := strconv.Itoa(i)
		zones[i] = series.Observable{
			Name: "temp" + number, Description: "Temperature of thermal zone " + number,
			Resource: series.CPU, Unit: units.Celsius, MinChange: 20, Harmless: series.Directions{Low: true},
		}
	}
	return zones
}

// Read implements sensing.Sensor.
func (t *Temperature) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	for i, zone := range t.Observables() {
		millidegrees, err := readNumber(round.Path("sys/class/thermal", "thermal_zone"+strconv.Itoa(i), "temp"))
		t.answered[i] = t.answered[i] || err == nil
		if !t.answered[i] || round.Off.Has(zone.Name) {
			continue
		}
		if err != nil {
			report.Problemf("%s cannot be read; if its device sleeps at times, switch it off", zone.Name)
		}
		report.Add(zone.IsIf(millidegrees/1000, err == nil))
	}
	return report, nil
}
