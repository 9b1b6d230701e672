// Package sensors turns the state of a host into readings. It never changes the host.
package sensors

import (
	"time"

	"homeostat/sensors/internal/peers"
	"homeostat/sensors/internal/probe"
)

// Observable describes one measured quantity and the defaults for judging it.
type Observable = probe.Observable

// Reading is an observable's value at one moment.
type Reading = probe.Reading

// Sources says who was behind a socket or packet observable in one sample.
type Sources = peers.Sources

// AddressCount is the number of events of one remote address.
type AddressCount = peers.AddressCount

// PortCount is the number of events of one port.
type PortCount = peers.PortCount

// MinEntropyEvents is the fewest events whose entropy means anything.
const MinEntropyEvents = peers.MinEvents

// Health says how one sensor fared in one sample.
type Health struct {
	Sensor string
	// Problem is why the sensor gave no reading, in fixed wording, names and numbers; empty when it works.
	Problem string
	// Detail has the rest of the cause and the remedy. It may quote a file or a command, and is private.
	Detail string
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
