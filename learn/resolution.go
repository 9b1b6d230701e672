package learn

import "math"

// resolution is the largest power of ten, 1 at most, of which every value so far is a multiple.
// No deviation is smaller, so a count that moves from 0 to 1 after weeks is not news.
type resolution float64

const (
	finestResolution = 1e-30
	// roundingError is how far from whole a quotient may be through floating point alone.
	roundingError = 1e-6
)

// with gives the resolution once value has been seen too.
func (r resolution) with(value float64) resolution {
	for r > finestResolution {
		steps := math.Abs(value / float64(r))
		if math.Abs(steps-math.RoundToEven(steps)) <= roundingError*min(1, steps) {
			break
		}
		r /= 10
	}
	return r
}
