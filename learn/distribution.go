package learn

import "math"

// The distribution has bins a quarter of a deviation wide, out to five on each side.
const (
	binsPerDeviation = 4
	binsPerSide      = 5 * binsPerDeviation
	bins             = 2*binsPerSide + 1
)

// distribution counts samples, aged, by their distance from the expected value.
type distribution [bins]float64

func (d *distribution) add(v Verdict) {
	if v.Level != Learning {
		d[binsPerSide+int(math.RoundToEven(clip(v.Z*binsPerDeviation, binsPerSide)))]++
	}
}

func (d *distribution) age(halfLives float64) {
	keep := math.Exp2(-halfLives)
	for i := range d {
		d[i] *= keep
	}
}

// Bin is the share of samples that lay about Z deviations from their expected value.
type Bin struct{ Z, Share float64 }

// Distribution is how a series scatters about its expected value.
type Distribution struct {
	// Bins are evenly spaced. The first and last also hold all that lay beyond them.
	// There are none while the model is warming up.
	Bins []Bin
	// Entropy is Shannon's over the bins, in percent of the most that it could be.
	Entropy float64
}

// Distribution gives the aged distribution of samples about their expected values.
func (m *Model) Distribution() Distribution {
	var total float64
	for _, count := range m.distribution {
		total += count
	}
	var out Distribution
	if total == 0 {
		return out
	}
	for i, count := range m.distribution {
		share := count / total
		out.Bins = append(out.Bins, Bin{Z: float64(i-binsPerSide) / binsPerDeviation, Share: share})
		if share > 0 {
			out.Entropy -= 100 * share * math.Log(share) / math.Log(bins)
		}
	}
	return out
}
