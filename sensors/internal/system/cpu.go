// Package system measures the machine as a whole: processors, memory, disk and network traffic.
package system

import (
	"context"
	"time"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

var (
	cpuBusy = series.Observable{Name: "cpu", Resource: series.CPU, Description: "Time that all processors were busy", Unit: units.Percent, MinChange: 20}
	ioWait  = series.Observable{Name: "iowait", Symptom: true, Resource: series.DiskIO, Description: "Time that processors idled while waiting for disks", Unit: units.Percent, MinChange: 10, Harmless: series.Directions{Low: true}}
	steal   = series.Observable{Name: "cpu_steal", Description: "Time that the hypervisor kept from this machine's processors", Unit: units.Percent, MinChange: 10, Harmless: series.Directions{Low: true}}
	loadAvg = series.Observable{Name: "loadavg", Symptom: true, Resource: series.CPU, Description: "Load average over one minute", Unit: units.Number, MinChange: 2, Harmless: series.Directions{Low: true}}
)

// cpuTimes are seconds since boot, summed over all processors.
type cpuTimes struct{ busy, idle, ioWait, stolen float64 }

// CPU measures how the processors spent the time since the last sample.
type CPU struct {
	last *cpuTimes
}

// Observables implements sensing.Sensor.
func (*CPU) Observables() []series.Observable { return []series.Observable{cpuBusy, ioWait, steal} }

// Read implements sensing.Sensor.
func (c *CPU) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	now, err := readCPU(round)
	if err != nil {
		return report, unreadable("processor times", err)
	}
	last := c.last
	c.last = &now
	if last == nil {
		last = &now
	}
	// The kernel moves time between idle and iowait after the fact, so only their sum is a counter.
	busy, resting := now.busy-last.busy, (now.idle+now.ioWait)-(last.idle+last.ioWait)
	const rounding = 1e-4 // far less than a clock tick
	known := busy > -rounding && resting > -rounding && busy+resting > rounding
	busy, resting = max(busy, 0), max(resting, 0)
	waiting := min(max(now.ioWait-last.ioWait, 0), resting)
	report.Add(cpuBusy.IsIf(100*busy/(busy+resting), known))
	if hasIOWait {
		report.Add(ioWait.IsIf(100*waiting/(busy+resting), known))
	}
	if now.stolen > 0 { // On real hardware it stays zero.
		report.Add(steal.IsIf(100*min(max(now.stolen-last.stolen, 0), busy)/(busy+resting), known))
	}
	return report, nil
}

// Load measures the load average.
type Load struct{}

// Observables implements sensing.Sensor.
func (Load) Observables() []series.Observable { return []series.Observable{loadAvg} }

// Read implements sensing.Sensor.
func (Load) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	load, err := readLoad(round)
	if err != nil {
		return sensing.Report{}, unreadable("the load average", err)
	}
	return sensing.Report{Readings: []series.Reading{loadAvg.Is(load)}}, nil
}

func unreadable(what string, err error) error {
	return sensing.Failf("cannot read "+what, "%w; check that /proc and /sys are mounted and open to the daemon's user", err)
}

// BootTime returns when the host started, by its present wall clock.
func BootTime(round sensing.Round) (time.Time, bool) {
	seconds, err := readBootTime(round)
	if err != nil || seconds == 0 {
		return time.Time{}, false
	}
	return time.Unix(int64(seconds), 0), true
}
