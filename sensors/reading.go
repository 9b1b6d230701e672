// Package sensors turns the state of a host into readings. It never changes the host.
package sensors

import (
	"time"

	"homeostat/internal/units"
)

// Observable describes one measured quantity and the defaults for judging it.
type Observable struct {
	Name        string
	Description string
	Unit        units.Unit
	// MinChange is the smallest departure from normal that matters, in Unit.
	MinChange float64
	// HarmlessHigh and HarmlessLow mark directions that nobody needs to hear about,
	// such as more free disk. Classes are set for them all the same.
	HarmlessHigh, HarmlessLow bool
	// LimitBelow and LimitAbove are fixed limits in Unit; nil is no limit.
	LimitBelow, LimitAbove *float64
}

// Reading is an observable's value at one moment.
type Reading struct {
	Observable
	Value float64
	// Known is false when the sensor failed, hung, or has no rate yet. Value then means nothing.
	Known bool
}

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
