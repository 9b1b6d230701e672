//go:build !linux

package services

import (
	"context"

	"homeostat/internal/series"
	"homeostat/sensors/internal/probe"
	"homeostat/sensors/internal/procs"
)

// Sensor finds no services on this system.
type Sensor struct{}

// New returns a sensor.
func New(*procs.Table) *Sensor { return new(Sensor) }

// Observables implements probe.Sensor.
func (*Sensor) Observables() []series.Observable { return nil }

// Read implements probe.Sensor.
func (*Sensor) Read(context.Context, probe.Round) (probe.Report, error) { return probe.Report{}, nil }
