package probe

import (
	"homeostat/internal/units"
	"homeostat/sensors/internal/peers"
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
	// EntropyOf names the observable whose entropy this one is; it is empty for all others.
	EntropyOf string
}

// Reading is an observable's value at one moment.
type Reading struct {
	Observable
	Value float64
	// Known is false when the sensor failed, hung, or has no rate yet. Value then means nothing.
	Known bool
	// Sources is set for a socket or packet observable that had events in this sample.
	Sources *peers.Sources
}

// Is returns a known reading of o.
func (o Observable) Is(value float64) Reading {
	return Reading{Observable: o, Value: value, Known: true}
}

// From returns a known reading of o, with who was behind it.
func (o Observable) From(value float64, sources *peers.Sources) Reading {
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
