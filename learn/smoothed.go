package learn

import "math"

// smoothed holds running averages, in which changes too small for one sample show up.
type smoothed struct {
	// The value, averaged over hours (slow) and over days (centre).
	slow, centre float64
	// The surprise, averaged over hours.
	lasting float64
	// roughness is the step from one sample to the next, averaged over about an hour.
	roughness float64
}

// The spans of the averages.
const (
	slowSeconds   = 4.0 * hour
	slowSamples   = 4.0
	centreSeconds = 2.3 * day
	roughSeconds  = 40.0 * minute
	roughSamples  = 30.0
)

// with gives the averages once they include s. previous is the value before it.
func (a smoothed) with(s *sample, previous float64) smoothed {
	t := &s.tick
	if t.samples == 0 {
		return smoothed{slow: s.value, centre: s.value}
	}
	a.slow += t.eagerGain(slowSeconds, slowSamples) * (a.centre + clip(s.value-a.centre, s.wild) - a.slow)
	a.lasting += t.gain(slowSeconds, slowSamples) * (clip(s.surprise, s.wild) - a.lasting)
	if !s.atEdge {
		a.roughness += t.eagerGain(roughSeconds, roughSamples) * (min(math.Abs(s.value-previous), s.wild) - a.roughness)
	}
	a.centre += t.eagerGain(centreSeconds, meanSamples) * clip(s.value-a.centre, t.limit(meanPull*s.forecast.scale))
	return a
}
