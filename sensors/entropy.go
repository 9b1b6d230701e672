package sensors

import (
	"homeostat/internal/units"
	"homeostat/sensors/internal/peers"
)

const entropySuffix = "_entropy"

// entropies holds the names of the observables that have had enough events for an entropy.
// Only they are given a second series, so idle services cost none.
type entropies map[string]bool

// extend appends the readings of entropy that go with readings.
func (e entropies) extend(readings []Reading) []Reading {
	for _, r := range readings {
		var percent float64
		enough := r.Known && r.Sources != nil && r.Sources.Events >= peers.MinEvents
		if enough {
			e[r.Name], percent = true, r.Sources.Entropy
		}
		if e[r.Name] {
			readings = append(readings, Observable{
				Name: r.Name + entropySuffix, EntropyOf: r.Name, Unit: units.Percent, MinChange: 25,
				Description: "Spread of " + r.Name + " over remote addresses",
			}.IsIf(percent, enough))
		}
	}
	return readings
}
