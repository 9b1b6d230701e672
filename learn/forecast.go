package learn

import "math"

// forecast is what is expected of one sample, and how closely.
type forecast struct {
	expected float64
	// resolution is the data's, and floor the least that any scale may be.
	resolution, floor float64
	// spread is the mean absolute residual at this time of the week, and noise the standard deviation.
	spread, noise float64
	// scale is noise with the doubt about a young slot added.
	scale float64
}

const (
	// spreadToStddev turns a mean absolute residual into a standard deviation, for Gaussian noise.
	spreadToStddev = 5 / 4.
	precisionFloor = 1e-6
)

func (m *Model) forecast(o *outlook, r resolution, widen float64) forecast {
	f := forecast{expected: o.mean + m.level.shift, resolution: float64(r)}
	if !o.known {
		f.expected = m.level.latest
	}
	f.expected = m.extremes.within(f.expected)
	f.spread = max(o.spread(m.spread, m.pace.cadence), m.level.minSpread) * widen
	size, ofRange := math.Abs(f.expected), m.valueRange.floor()
	if size > clearSpreads*f.spread+ofRange*precisionFloor {
		ofRange = min(ofRange, clearShare*size)
	}
	f.floor = max(resolutionFloor*f.resolution, ofRange, precisionFloor*size)
	f.noise = max(spreadToStddev*f.spread, f.floor)
	f.scale = math.Sqrt(f.noise*f.noise + o.uncertainty*o.uncertainty)
	return f
}

// settled reports whether the forecast is good enough for its errors to say anything of the series.
func (s *sample) settled() bool { return s.outlook.known && s.outlook.uncertainty < s.forecast.noise }

// level moves the whole profile up or down with the series, so that growth and drift need not be
// learned again by each slot.
type level struct {
	shift float64
	slope float64 // per second
	// latest is the last hours' mean, which stands in for the profile at a time of day not yet seen.
	latest float64
	// minSpread is the noise that was measured at a newly accepted level. It fades as the profile learns.
	minSpread float64
}

// learn is Holt's smoothing. spread is the series' own.
func (l *level) learn(s *sample, spread float64) {
	pull := clip(s.value-l.latest, s.tick.limit(meanPull*s.forecast.scale))
	l.latest += s.tick.startupGain(slowSeconds, slowSamples) * pull
	if !s.settled() {
		return
	}
	f, step := &s.forecast, s.tick.step
	residual := s.surprise
	if !s.atEdge {
		// No shift can mend the profile's caution. Counted, it would push the level on for ever.
		residual -= s.outlook.shrunk
	}
	calm := min(1, levelCalm*max(spread, f.floor)/f.noise)
	correction := calm * calm * clip(residual, levelClip*f.scale) / (levelSeconds + step)
	l.shift += step * (correction + l.slope)
	l.slope += correction * step / min(slopeSeconds, youngSlope*s.tick.age+step)
}

// spread is what this sample says about the noise, before any clipping. While the slot's mean is
// unsure, the residual is mostly the forecast's fault, and the distance from the last few samples
// is the better guide.
func (s *sample) spread() float64 {
	if !s.settled() || s.outlook.borrowed {
		return min(math.Abs(s.residual), math.Abs(s.jump.size))
	}
	return math.Abs(s.residual)
}

// maxSpread is the most that this sample's spread may count.
func (s *sample) maxSpread() float64 { return s.tick.limit(spreadClip * s.forecast.noise) }

// learnSpread ages the series' own spread: its mean absolute residual, whatever the time of week.
func (m *Model) learnSpread(s *sample) {
	m.spread += s.tick.startupGain(meanSeconds, meanSamples) * (min(s.spread(), s.maxSpread()) - m.spread)
}

// white is the part of the slot's noise that is new in each sample, as opposed to slow
// wandering. Averaging shrinks only this part, so it tells whether a record could be chance.
func (m *Model) white(s *sample) float64 {
	share := min(1, max(m.recent.local, m.recent.usual)/(m.spread+s.forecast.floor*precisionFloor))
	return max(s.forecast.floor, share*spreadToStddev*s.forecast.spread)
}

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

// deviation turns the forecast's scale into the deviation that users see, one for each side. It
// is steered so that dev2 and dev3 are about as common on a skewed series as on any other.
type deviation struct{ factors [2]float64 }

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
		costs[s.direction.side()] = dev3Cost
	} else if z > 2 {
		costs[s.direction.side()] = 1
	}
	gain := calibrationRate * s.tick.gain(calibrationSeconds, calibrationSamples)
	for side, cost := range costs {
		d.factors[side] = max(minFactor, d.factors[side]*(1+gain*(cost-targetCost)))
	}
}
