package system

import (
	"context"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

var (
	diskObservables = []series.Observable{
		{Name: "io_reads", Resource: series.DiskIO, Description: "Reads from all disks", Unit: units.PerSecond, MinChange: 200, Harmless: series.Directions{Low: true}},
		{Name: "io_writes", Resource: series.DiskIO, Description: "Writes to all disks", Unit: units.PerSecond, MinChange: 200, Harmless: series.Directions{Low: true}},
		{Name: "io_readdata", Resource: series.DiskIO, Description: "Data read from all disks", Unit: units.BytesPerSecond, MinChange: 10 * mebibyte, Harmless: series.Directions{Low: true}},
		{Name: "io_writtendata", Resource: series.DiskIO, Description: "Data written to all disks", Unit: units.BytesPerSecond, MinChange: 10 * mebibyte, Harmless: series.Directions{Low: true}},
	}
	networkObservables = []series.Observable{
		series.Observable{Name: "net", Resource: series.Bandwidth, Description: "Data received from the network", Unit: units.BytesPerSecond, MinChange: mebibyte}.Flowing(series.In),
		series.Observable{Name: "net", Resource: series.Bandwidth, Description: "Data sent to the network", Unit: units.BytesPerSecond, MinChange: mebibyte}.Flowing(series.Out),
	}
)

// counters holds, for each device, one counter for each observable in order.
type counters map[string][]float64

// Traffic sums rates over devices, so that devices which come and go add no series.
type Traffic struct {
	what        string
	observables []series.Observable
	read        func(sensing.Round) (counters, error)
	totals      []sensing.Total
}

// NewDiskTraffic measures reads and writes.
func NewDiskTraffic(stats *Diskstats) *Traffic {
	return &Traffic{"disk statistics", diskObservables, stats.traffic, make([]sensing.Total, len(diskObservables))}
}

// NewNetworkTraffic measures bytes in and out.
func NewNetworkTraffic() *Traffic {
	return &Traffic{"network statistics", networkObservables, readInterfaces, make([]sensing.Total, len(networkObservables))}
}

// Observables implements sensing.Sensor.
func (t *Traffic) Observables() []series.Observable { return t.observables }

// Read implements sensing.Sensor. A host with no such device has no readings.
func (t *Traffic) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	devices, err := t.read(round)
	if err != nil {
		return report, unreadable(t.what, err)
	}
	now := round.Now()
	counts := make(map[string]float64, len(devices))
	for i, observable := range t.observables {
		for device, values := range devices {
			counts[device] = values[i]
		}
		if rate, known := t.totals[i].Next(counts, now); len(devices) > 0 {
			report.Add(observable.IsIf(rate, known))
		}
	}
	return report, nil
}
