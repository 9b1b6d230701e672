package learn

import "math"

// noise is how widely the series scatters, whatever the time of the week.
type noise struct {
	// spread is the aged mean absolute residual.
	spread float64
	// unrest is the last hours' residuals in scales: about 1 when the series is as usual.
	unrest float64
}

const (
	// spreadClip is the most, in scales, that one residual counts.
	spreadClip = 6.0
	// The span of unrest, and how many times its present value one sample may count.
	unrestSeconds = 86.0 * minute
	unrestSamples = 10
	unrestClip    = 4.0
	// unrestShare is how much of the unrest widens the scale for departures.
	unrestShare = 0.31
)

// spread is what this sample says about the noise, before any clipping. While the slot's mean is
// unsure, the residual is mostly the forecast's fault, and the distance from the last few samples
// is the better guide.
func (s *sample) spread() float64 {
	if !s.settled() {
		return min(math.Abs(s.residual), math.Abs(s.jump.size))
	}
	return math.Abs(s.residual)
}

// mostSpread is the most that this sample's spread may count.
func (s *sample) mostSpread() float64 { return s.tick.limit(spreadClip * s.forecast.noise) }

func (n *noise) learn(s *sample) {
	n.spread += s.tick.eagerGain(meanSeconds, meanSamples) * (min(s.spread(), s.mostSpread()) - n.spread)
	unrest := min(spreadToStddev*math.Abs(s.surprise)/s.forecast.scale, unrestClip*max(1, n.unrest))
	n.unrest += s.tick.eagerGain(unrestSeconds, unrestSamples) * (unrest - n.unrest)
}

// restless is the factor by which a series that is already unsettled must depart further.
func (n *noise) restless() float64 { return max(1, unrestShare*n.unrest) }

// white is the part of the slot's deviation that is new in each sample, as opposed to slow
// wandering. Averaging shrinks only this part, so it tells whether a record could be chance.
func (m *Model) white(s *sample) float64 {
	share := min(1, max(m.recent.local, m.recent.usual)/(m.noise.spread+s.forecast.floor*precisionFloor))
	return max(s.forecast.floor, share*spreadToStddev*s.forecast.spread) + s.outlook.doubt
}
