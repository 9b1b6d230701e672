// Package sockets counts connections in and out by service.
package sockets

import (
	"context"
	"slices"

	"homeostat/internal/series"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

// Sensor counts the connections of the whole host, containers included.
type Sensor struct {
	services []Service
	source   source
}

// New returns a sensor that finds containers among the processes of table.
func New(services []Service, table *procs.Table) *Sensor {
	return &Sensor{services: services, source: source{table: table}}
}

// Observables implements sensing.Sensor.
func (s *Sensor) Observables() []series.Observable {
	var all []series.Observable
	for _, service := range s.services {
		all = append(all, service.observables()...)
	}
	return all
}

// Read implements sensing.Sensor. A count is complete or it is not given.
func (s *Sensor) Read(ctx context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	found := newTally(slices.DeleteFunc(slices.Clone(s.services), func(service Service) bool {
		return round.Off.Has(service.Name+"_in") && round.Off.Has(service.Name+"_out")
	}))
	if err := s.source.scan(ctx, round, found, &report); err != nil {
		return report, sensing.Failf("cannot count all connections", "%w; check that /proc is mounted and that the daemon may use netlink sock_diag", err)
	}
	report.Readings = make([]series.Reading, 0, 2*len(found.services))
	for i, service := range found.services {
		both := service.observables()
		report.Add(found.in[i].reading(both[0]), found.out[i].reading(both[1]))
	}
	return report, nil
}
