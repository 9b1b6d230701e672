package learn

import (
	"math"
)

// A view is one way in which a sample can be strange. The first two ask whether it is far outside
// a band; the others, whether it beats the series' own record.
type view uint8

const (
	departureView view = iota // from the week's envelope, in the slot's scale
	jumpView                  // from the last few samples
	valueView                 // the value itself
	slowView                  // the value over some hours
	residualView              // from the week's envelope, in the series' units
	roughnessView             // the steps between samples, over an hour
	viewCount
	// These two see absence (absence.go), and stand alone.
	frozenView
	missedView
)

// strengths holds each view's measure of a sample, over that view's limit.
type strengths [viewCount]float64

func (m *Model) strengths(s *sample) strengths {
	var out strengths
	white := m.white(s)
	m.bandViews(s, white, &out)
	m.recordViews(s, white+s.outlook.uncertainty, &out)
	return out
}

func (m *Model) bandViews(s *sample, white float64, out *strengths) {
	departures, jumps := &m.tails.ofDeparture(s)[s.direction.side()], &m.tails.jump[s.direction.side()]
	limit := departures.limit(departureTimes) * departures.excess(departureLight)
	out[departureView] = s.departureZ / max(minDeparture, limit)

	excess := jumps.excess(jumpLight)
	limit = jumps.limit(jumpTimes) * excess * math.Sqrt(excess)
	out[jumpView] = min(s.jump.z/limit, math.Abs(s.jump.size)/white/jumpChance)
}

func (m *Model) recordViews(s *sample, white float64, out *strengths) {
	r, a := &m.records, &s.smoothed
	side, sign, floor := s.direction.side(), float64(s.direction), s.forecast.floor
	departure, centre := sign*s.departure, sign*a.centre

	// How far beyond chance the sample is, and the last hours are.
	now := departure / white
	chance := lastingChance * math.Sqrt(max(1, lastingSamples*s.tick.startupGain(slowSeconds, slowSamples)))
	lasting := min(sign*a.lasting/white/chance, now/agreeChance, departure/(agreeShare*math.Abs(a.lasting)+floor))

	heavy := m.tails.ofDeparture(s)[side].heaviness()
	if sign*(m.recent.latest()-s.forecast.expected) < loneScales*s.forecast.scale {
		heavy *= heavy
	}
	young := heavy * (1 + youngMargin/(1+s.tick.age/day))

	out[valueView] = recordStrength(sign*s.value-centre, heavy*valueMargin*(r.value[side].best-centre), floor, now/sampleChance)
	out[slowView] = recordStrength(sign*a.slow-centre, young*slowMargin*(r.slow[side].best-centre), floor, lasting)
	out[residualView] = recordStrength(departure, heavy*residualMargin*r.departure[side].best, floor, now/sampleChance)
	out[roughnessView] = recordStrength(a.roughness, young*roughnessMargin*r.roughness.best, roughFloors*floor, now/roughnessChance)
}

// recordStrength is the strength of a record view. Ordinary samples come close to a record every day, so
// it is steep on both conditions.
func recordStrength(measure, record, floor, beyondChance float64) float64 {
	if measure <= 0 || beyondChance <= 0 {
		return 0
	}
	if beyondChance < 1 {
		beyondChance = cube(beyondChance * beyondChance)
	}
	return min(cube(measure/max(record, floor)), beyondChance)
}

func cube(x float64) float64 { return x * x * x }

// combined gives the score, and the strongest view.
func (s *strengths) combined() (score float64, strongest view) {
	var squares float64
	for v, strength := range s {
		squares += strength * strength
		if strength > s[strongest] {
			strongest = view(v)
		}
	}
	top := s[strongest] * s[strongest]
	return math.Sqrt(top + otherViewsWeight*(squares-top)), strongest
}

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

func (r *recent) latest() float64 { return r.values[(r.next+recentSamples-1)%recentSamples] }

// middleOfThree is the median of the three latest values.
func (r *recent) middleOfThree() float64 {
	a, b, c := r.latest(), r.values[(r.next+recentSamples-2)%recentSamples], r.values[(r.next+recentSamples-3)%recentSamples]
	return max(min(a, b), min(max(a, b), c))
}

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
	r.local += s.tick.startupGain(localSeconds, localSamples) * (size - r.local)
	r.usual += s.tick.startupGain(meanSeconds, meanSamples) * (size - r.usual)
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

// smoothed holds running averages, in which changes too small for one sample show up.
type smoothed struct {
	// The value, averaged over hours (slow) and over days (centre).
	slow, centre float64
	// The surprise, averaged over hours.
	lasting float64
	// roughness is the step from one sample to the next, averaged over about an hour.
	roughness float64
}

// with gives the averages once they include s. previous is the value before it.
func (a smoothed) with(s *sample, previous float64) smoothed {
	t := &s.tick
	if t.samples == 0 {
		return smoothed{slow: s.value, centre: s.value}
	}
	a.slow += t.startupGain(slowSeconds, slowSamples) * (a.centre + clip(s.value-a.centre, s.maxPull) - a.slow)
	a.lasting += t.gain(slowSeconds, slowSamples) * (clip(s.surprise, s.maxPull) - a.lasting)
	if !s.atEdge {
		a.roughness += t.startupGain(roughSeconds, roughSamples) * (min(math.Abs(s.value-previous), s.maxPull) - a.roughness)
	}
	a.centre += t.startupGain(centreSeconds, meanSamples) * clip(s.value-a.centre, t.limit(meanPull*s.forecast.scale))
	return a
}
