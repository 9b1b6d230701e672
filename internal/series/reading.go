package series

import (
	"net/netip"
	"time"
)

// Reading is an observable's value at one moment.
type Reading struct {
	Observable
	Value float64
	// Known is false when the sensor failed, hung, or has no rate yet. Value then means nothing.
	Known bool
	// Time is set only for a reading that was not taken at the time of its round.
	Time time.Time
	// Sources is set for a socket or packet observable that had events in this sample.
	Sources *Sources
	// Details are lines of text that explain the value, such as the log lines that it counts, oldest first. They are
	// data from the host, and private: they go into an episode's evidence, and never into the feed, /metrics or a log.
	Details []string
}

// An episode keeps the latest MaxDetails of its readings' details, each cut to MaxDetailBytes.
const (
	MaxDetails     = 8
	MaxDetailBytes = 300
)

// With returns the reading with these details.
func (r Reading) With(details ...string) Reading {
	r.Details = details
	return r
}

// Is returns a known reading of o.
func (o Observable) Is(value float64) Reading { return o.From(value, nil) }

// From returns a known reading of o, with who was behind it.
func (o Observable) From(value float64, sources *Sources) Reading {
	return Reading{Observable: o, Value: value, Known: true, Sources: sources}
}

// IsIf returns a reading of o that has a value only if known.
func (o Observable) IsIf(value float64, known bool) Reading {
	if !known {
		return o.Unknown()
	}
	return o.Is(value)
}

// Unknown returns a reading of o without a value.
func (o Observable) Unknown() Reading { return Reading{Observable: o} }

// Sources says who was behind one observable in one sample.
type Sources struct {
	// Events is the number of connections or packets.
	Events int64
	// Handshakes is how many of them are TCP connections that were completed, whose addresses cannot be forged.
	Handshakes int64
	// Entropy is over remote addresses, in percent.
	Entropy float64
	// Distinct is the number of remote addresses, estimated beyond 1,536.
	Distinct int64
	// Addresses and Ports are the ten heaviest, heaviest first. A port is that of the service,
	// whichever end it is at. Among very many, counts fall a little short.
	Addresses []AddressCount
	Ports     []PortCount
}

// HasEntropy reports whether there were enough events for the entropy to mean anything. s may be nil.
func (s *Sources) HasEntropy() bool { return s != nil && s.Events >= 10 }

// AddressCount is the number of events of one remote address.
type AddressCount struct {
	Key   netip.Addr
	Count int64
}

// PortCount is the number of events of one port.
type PortCount struct {
	Key   uint16
	Count int64
}

// Health says how one sensor fared in one sample.
type Health struct {
	Sensor string
	// Measure is the name of the user's measure that the sensor takes, or empty for a built-in sensor.
	Measure string
	// Problem is why the sensor gave no reading, in fixed wording, names and numbers; empty when it works.
	Problem string
	// Detail has the rest of the cause and the remedy. It may quote a file or a command, and is private.
	Detail string
	// Note is what a working sensor cannot see, or which of several things it measures.
	Note string
}
