package learn

import "math"

// spreadClip is the most, in noise widths, that one residual counts toward a spread.
const spreadClip = 6.0

// spread is what this sample says about the noise, before any clipping. While the slot's mean is
// unsure, the residual is mostly the forecast's fault, and the distance from the last few samples
// is the better guide.
func (s *sample) spread() float64 {
	if !s.settled() || s.outlook.borrowed {
		return min(math.Abs(s.residual), math.Abs(s.jump.size))
	}
	return math.Abs(s.residual)
}

// mostSpread is the most that this sample's spread may count.
func (s *sample) mostSpread() float64 { return s.tick.limit(spreadClip * s.forecast.noise) }

// learnSpread ages the series' own spread: its mean absolute residual, whatever the time of week.
func (m *Model) learnSpread(s *sample) {
	m.spread += s.tick.eagerGain(meanSeconds, meanSamples) * (min(s.spread(), s.mostSpread()) - m.spread)
}

// white is the part of the slot's noise that is new in each sample, as opposed to slow
// wandering. Averaging shrinks only this part, so it tells whether a record could be chance.
func (m *Model) white(s *sample) float64 {
	share := min(1, max(m.recent.local, m.recent.usual)/(m.spread+s.forecast.floor*precisionFloor))
	return max(s.forecast.floor, share*spreadToStddev*s.forecast.spread)
}
