// Package sensors turns the state of a host into readings. It never changes the host.
package sensors

import (
	"time"

	"homeostat/sensors/internal/probe"
)

// Observable describes one measured quantity and the defaults for judging it.
type Observable = probe.Observable

// Reading is an observable's value at one moment.
type Reading = probe.Reading

// Health says how one sensor fared in one sample.
type Health struct {
	Sensor string
	// Problem is why the sensor gave no reading, with the remedy; empty when it works.
	Problem string
	// Note is what a working sensor cannot see, or which of several things it measures.
	Note string
	Took time.Duration
}

// Sample is one round of readings. An observable whose instance has gone, such as an
// unmounted filesystem, is absent; one whose sensor failed is present and not Known.
type Sample struct {
	Readings []Reading
	Health   []Health
}
