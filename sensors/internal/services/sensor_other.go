//go:build !linux

package services

import (
	"context"

	"homeostat/internal/series"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

// Sensor finds no services on this system.
type Sensor struct{}

// New returns a sensor.
func New(*procs.Table) *Sensor { return new(Sensor) }

// Observables implements sensing.Sensor.
func (*Sensor) Observables() []series.Observable { return nil }

// Read implements sensing.Sensor.
func (*Sensor) Read(context.Context, sensing.Round) (sensing.Report, error) {
	return sensing.Report{}, nil
}
