package learn

import "math"

// deviation turns the forecast's scale into the deviation that users see, one for each side. It
// is steered so that dev2 and dev3 are about as common on a skewed series as on any other.
type deviation struct{ factors [2]float64 }

const (
	// A sample beyond dev2 costs 1, and one beyond dev3 costs calDev3. Each side is steered to
	// a mean cost of calAim.
	calDev3 = 5
	calAim  = 0.06
	// The span over which the factors move, and how far one unit of cost moves them over it.
	calSeconds = 2.3 * day
	calSamples = 100
	calRate    = 4
	// The factors start at firstFactor, and stay above leastFactor.
	firstFactor = 12 / 10.
	leastFactor = 6 / 10.
)

func newDeviation() deviation { return deviation{[2]float64{firstFactor, firstFactor}} }

func (d *deviation) at(f forecast, direction Direction) float64 {
	return max(f.scale*d.factors[direction.side()], f.resolution)
}

func (d *deviation) learn(s *sample) {
	if !s.settled() {
		return
	}
	var costs [2]float64
	if z := math.Abs(s.verdict.Z); z > 3 {
		costs[s.direction.side()] = calDev3
	} else if z > 2 {
		costs[s.direction.side()] = 1
	}
	gain := calRate * s.tick.gain(calSeconds, calSamples)
	for side, cost := range costs {
		d.factors[side] = max(leastFactor, d.factors[side]*(1+gain*(cost-calAim)))
	}
}
