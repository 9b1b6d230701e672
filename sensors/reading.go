// Package sensors turns the state of a host into readings. It never changes the host.
package sensors

import (
	"homeostat/internal/series"
	"homeostat/sensors/internal/services"
)

// Sample is one round of readings. An observable whose instance has gone, such as an
// unmounted filesystem, is absent; one whose sensor failed is present and not Known.
type Sample struct {
	Readings []series.Reading
	Health   []series.Health
	// Processes are the heaviest by CPU, memory and disk I/O. They are private.
	Processes []series.Process
}

// ServiceObservables returns the series that a service of this name would have, by family.
func ServiceObservables(name string) map[string]series.Observable { return services.Describe(name) }
