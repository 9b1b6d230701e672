// Package sensors turns the state of a host into readings. It never changes the host.
package sensors

import "homeostat/internal/series"

// Sample is one round of readings. An observable whose instance has gone, such as an
// unmounted filesystem, is absent; one whose sensor failed is present and not Known.
type Sample struct {
	Readings []series.Reading
	Health   []series.Health
}
