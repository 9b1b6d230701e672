package sensors

import "homeostat/internal/series"

// entropies holds the names of the observables that have had enough events for an entropy.
// Only they are given a second series, so idle services cost none.
type entropies map[string]bool

// extend appends the readings of entropy that go with readings.
func (e entropies) extend(readings []series.Reading) []series.Reading {
	for _, r := range readings {
		var percent float64
		enough := r.Known && r.Sources.HasEntropy()
		if enough {
			e[r.Name], percent = true, r.Sources.Entropy
		}
		if e[r.Name] {
			readings = append(readings, r.Entropy().IsIf(percent, enough))
		}
	}
	return readings
}
