package system

import (
	"context"
	"errors"
	"io/fs"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/kmsg"
	"homeostat/sensors/internal/sensing"
)

var (
	kernelErrors   = series.Observable{Name: "kernel_errors", Description: "Errors in the kernel's log", Unit: units.PerSecond, MinChange: 0.03, Harmless: series.Directions{Low: true}}
	kernelCritical = series.Observable{Name: "kernel_critical", Description: "Critical errors in the kernel's log", Unit: units.PerSecond, MinChange: 0.03, Harmless: series.Directions{Low: true}, LimitAbove: new(0.0)}
)

// KernelLog counts the errors that the kernel logs from the first sample on.
type KernelLog struct {
	log              kmsg.Log
	errors, critical recordCounter
}

type recordCounter struct {
	total  float64
	rate   sensing.Rate
	latest sensing.Lines
}

func (c *recordCounter) add(message []byte) {
	c.total++
	c.latest.Add(message)
}

func (c *recordCounter) reading(o series.Observable, round sensing.Round) series.Reading {
	return o.IsIf(c.rate.Next(c.total, round.Now())).With(c.latest.Take()...)
}

// Observables implements sensing.Sensor.
func (*KernelLog) Observables() []series.Observable {
	return []series.Observable{kernelErrors, kernelCritical}
}

// Read implements sensing.Sensor.
func (k *KernelLog) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	switch err := k.log.Read(round, k.count); {
	case errors.Is(err, fs.ErrPermission):
		report.Notef("errors in the kernel's log are not counted; that needs CAP_SYSLOG, and access to /dev/kmsg")
	case err == nil:
		report.Add(k.errors.reading(kernelErrors, round), k.critical.reading(kernelCritical, round))
	case !lacking(err):
		return report, sensing.Failf("cannot read the kernel's log", "/dev/kmsg: %w", err)
	}
	return report, nil
}

func (k *KernelLog) count(priority int, message []byte) {
	if priority <= kmsg.Error {
		k.errors.add(message)
	}
	if priority <= kmsg.Critical {
		k.critical.add(message)
	}
}

// Close releases the log.
func (k *KernelLog) Close() error { return k.log.Close() }
