package learn

import "math"

// recentSamples is how many samples a jump is measured from.
const recentSamples = 10

// recent holds the last few samples, from which sudden changes are measured. It needs no week,
// so it works from the first hours.
type recent struct {
	// values and forecasts (the profile's means at the time) are rings; next is the oldest.
	values, forecasts [recentSamples]float64
	next              int
	// The mean size of jumps: over the last hour or so, and over days.
	local, usual float64
	// away is for how many seconds the samples have been at dev3 or beyond.
	away float64
}

// jump is one sample against the recent ones.
type jump struct {
	median float64
	size   float64 // value - median
	// z is the part of size that nothing explains, in units of scale.
	z, scale float64
}

const (
	// The span of recent.local.
	localSeconds = 40.0 * minute
	localSamples = 140.0
	// The scale of a jump is a blend of the local and usual jumps and of the slot's own scale.
	localShare = 0.35
	usualShare = 0.83
	slotShare  = 0.1
	// jumpClip is the most, in scales, that one jump counts toward those means.
	jumpClip = 4.0
	// swingShare times the change that the profile foresaw is taken off a jump.
	swingShare = 1.3
	// A jump counts for no more than awayShare times the residual: a return to normal is no news.
	awayShare = 2.0
)

func (r *recent) latest() float64 { return r.values[(r.next+recentSamples-1)%recentSamples] }

func (r *recent) measure(s *sample) jump {
	f, o := &s.forecast, &s.outlook
	j := jump{median: s.value}
	j.scale = max(f.floor, o.jobSpread, spreadToStddev*(localShare*r.local+usualShare*r.usual)*s.tick.widen+slotShare*f.scale)
	if s.tick.samples == 0 || s.tick.gap {
		return j
	}
	sorted := r.values
	j.median = median(sorted[:])
	j.size = s.value - j.median

	sign, edge := float64(s.direction), o.highest
	if s.direction == Low {
		edge = o.lowest
	}
	swing := sign * (edge - o.mean)
	for _, earlier := range &r.forecasts {
		if change := sign * (edge - earlier); change > swing {
			swing = change
		}
	}
	j.z = max(0, min(sign*j.size-swingShare*swing, awayShare*sign*s.residual)) / j.scale
	return j
}

func (r *recent) add(s *sample) {
	if s.tick.samples == 0 || s.tick.gap {
		for i := range r.values {
			r.values[i], r.forecasts[i] = s.value, s.outlook.mean
		}
	}
	r.values[r.next], r.forecasts[r.next] = s.value, s.outlook.mean
	r.next = (r.next + 1) % recentSamples
	if r.away += s.tick.step; math.Abs(s.verdict.Z) <= 3 {
		r.away = 0
	}
	size := min(math.Abs(s.jump.size), s.tick.limit(jumpClip*s.jump.scale))
	r.local += s.tick.eagerGain(localSeconds, localSamples) * (size - r.local)
	r.usual += s.tick.eagerGain(meanSeconds, meanSamples) * (size - r.usual)
}

func (r *recent) widen(by float64) { r.local, r.usual = r.local*by, r.usual*by }

// median sorts values in place, by insertion, which is quickest for so few.
func median(values []float64) float64 {
	for i := 1; i < len(values); i++ {
		value, j := values[i], i
		for ; j > 0 && values[j-1] > value; j-- {
			values[j] = values[j-1]
		}
		values[j] = value
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
