package learn

import "math"

// excursion follows a series from a rare sample until it is back in its band. Unless it is gross,
// it must be stranger to stay anomalous the longer it lasts. After a day it is the new normal.
type excursion struct {
	direction Direction // zero when there is none
	rare      bool      // whether the latest sample was
	gross     bool      // whether any sample was
	// accepted is true once the user has taken the new level as normal. The fit is then in force,
	// and is still refined until the day is over.
	accepted bool
	seconds  float64 // how long it has lasted
	episode  episode

	// shift is the level's when it began.
	shift float64
	fit   fit
	// gain is what the profile has been multiplied by on account of it.
	gain float64
}

// acceptSeconds is when a change is taken to be lasting.
const acceptSeconds = day

// rareNow reports whether the latest sample was rare, in this direction.
func (e *excursion) rareNow(d Direction) bool { return e.rare && e.direction == d }

// tolerance divides the score of a sample.
func (e *excursion) tolerance(s *sample) float64 {
	if s.direction != e.direction || e.accepted || e.staysGross(s) {
		return 1
	}
	return min(math.Exp2(e.seconds/doublingSeconds), maxTolerance)
}

// staysGross reports whether a sample carries on a gross excursion.
func (e *excursion) staysGross(s *sample) bool {
	return e.gross && s.gross && e.direction == s.direction && !e.accepted
}

// isGross reports whether most of what was expected is gone, or the value is a multiple of both
// what was expected and the series' range.
func (e *excursion) isGross(s *sample, span float64) bool {
	size, expected := math.Abs(s.residual), math.Abs(s.forecast.expected)
	if math.Abs(s.value) < grossLoss*expected {
		return true
	}
	return size > grossTimes*expected && (size > grossTimes*span || e.gross && e.direction == s.direction)
}

func (m *Model) beginExcursion(d Direction) {
	m.endExcursion()
	m.excursion = excursion{direction: d, shift: m.level.shift, gain: 1}
	m.excursion.episode.start = m.pace.last / 1000
}

func (m *Model) endExcursion() {
	if e := &m.excursion; e.direction != 0 && !e.accepted {
		m.schedule.learn(e.episode, &m.calendar, m.pace.cadence)
	}
	m.excursion = excursion{}
}

func (m *Model) followExcursion(s *sample) {
	e := &m.excursion
	if s.rare && (e.direction != s.direction || e.accepted) {
		m.beginExcursion(s.direction)
	}
	if e.direction == 0 {
		return
	}
	e.rare, e.seconds = s.rare, e.seconds+s.tick.step
	// A slow departure from a guess is more likely the first night than an outage.
	e.gross = e.gross || s.rare && s.gross && (s.verdict.sudden || !s.verdict.guessed)
	value := s.value
	if e.fit.samples >= 2 {
		value = m.recent.middleOfThree()
	}
	noise := s.forecast.noise
	if e.accepted {
		noise = e.fit.noise
	}
	e.fit.add(&s.tick, m.baseline(&s.outlook)/e.gain+e.shift, value, noise)

	sign := float64(e.direction)
	if s.rare || sign*s.verdict.Z > 3 {
		e.episode.extend(s)
	}
	switch back := max(sign*(s.jump.median-s.forecast.expected), sign*s.residual) < backScales*s.forecast.scale; {
	case e.accepted && e.seconds <= acceptSeconds:
		m.applyFit()
	case back && !s.rare && !e.accepted:
		m.endExcursion()
	case e.seconds > acceptSeconds:
		m.applyFit()
		*e = excursion{}
	}
}

// Accept takes the series' present level as normal at once, as a day at that level would.
// It does nothing to a series that is within its band.
func (m *Model) Accept() {
	e := &m.excursion
	if m.freeze.length > 0 && e.rare {
		m.freeze.seconds += acceptSeconds
	}
	if e.direction == 0 && m.recent.away == 0 {
		return
	}
	expected, value := m.baseline(&m.outlook)+m.level.shift, m.recent.latest()
	if e.direction == 0 {
		m.beginExcursion(directionOf(value - expected))
		e.fit.add(&tick{}, expected, value, spreadToStddev*m.spread)
	}
	if !e.accepted {
		e.fit.restart(expected, value)
	}
	e.accepted, e.rare = true, false
	m.applyFit()
}

// baseline is what the profile expects, before the level's shift.
func (m *Model) baseline(o *outlook) float64 {
	if o.known {
		return o.mean
	}
	return m.profile.mean
}

// applyFit moves the model to where the excursion has gone, and remembers the way back.
func (m *Model) applyFit() {
	e := &m.excursion
	if gain := e.fit.slope(); math.Abs(gain/e.gain-1) > refitShare {
		m.rescale(gain / e.gain)
		e.gain = gain
	}
	m.moveLevel(e.fit.recentY-e.gain*(e.fit.recentX-e.shift), e.fit.spread)
	m.former = former{direction: e.direction, shift: e.shift, gain: e.gain, until: m.pace.age + week}
}

func (m *Model) rescale(gain float64) {
	m.profile.scale(gain, gain)
	m.spread = min(m.spread*gain, largest)
	m.valueRange.peaks.scale(gain)
	m.outlook = m.outlookFor(m.outlook.slot)
}

// moveLevel sets the level, and drops what was measured against the old one.
func (m *Model) moveLevel(shift, minSpread float64) {
	m.records.roughness.raise(2 * minSpread)
	m.level = level{shift: shift, latest: m.recent.latest(), minSpread: minSpread}
	m.smoothed.lasting, m.visits.count = 0, 0
}

// fit regresses an excursion's values, y, on what was expected before it, x. The slope tells
// a change that scales the load from one that adds to it.
type fit struct {
	samples float64
	// Means, and the variance and covariance, over most of a day.
	x, y, xx, xy, noise float64
	// The means over the last hour: where the series has gone to.
	recentX, recentY float64
	// spread is the mean absolute error of the fit.
	spread float64
}

func (f *fit) add(t *tick, x, y, noise float64) {
	miss := noise
	if f.samples > 0 {
		miss = math.Abs(y - f.recentY - f.slope()*(x-f.recentX))
	}
	f.samples++
	gain, dx, dy := max(1/f.samples, t.gain(meanSeconds, residualSamples)), x-f.x, y-f.y
	f.spread += gain * (fitSpreads*miss - f.spread)
	f.x, f.y, f.noise = f.x+gain*dx, f.y+gain*dy, f.noise+gain*(noise-f.noise)
	f.xx, f.xy = (1-gain)*(f.xx+gain*dx*dx), (1-gain)*(f.xy+gain*dx*dy)
	gain = max(1/f.samples, t.gain(residualSeconds, residualSamples))
	f.recentX, f.recentY = f.recentX+gain*(x-f.recentX), f.recentY+gain*(y-f.recentY)
}

// restart begins again from one sample.
func (f *fit) restart(x, y float64) {
	*f = fit{samples: 1, x: x, y: y, noise: f.noise, spread: f.spread, recentX: x, recentY: y}
}

// maxGain bounds a change's factor, and its inverse. So a series that has gone to zero keeps the shape of its week.
const maxGain = 1e6

// slope lies between 1, for a change that adds, and the ratio of the means, for one that scales.
// Until the forecast has varied enough to tell, a level that is clear of zero is taken to scale.
func (f *fit) slope() float64 {
	if f.recentX*f.recentY < 0 || math.Abs(f.recentX) < f.noise || f.noise == 0 {
		return 1
	}
	ratio, prior := max(1/maxGain, min(f.recentY/f.recentX, maxGain)), 1.0
	if ratio < 1 || math.Abs(f.recentX) > clearSpreads*f.noise {
		prior = ratio
	}
	weight := f.noise * f.noise
	return max(min(1, ratio), min((f.xy+weight*prior)/(f.xx+weight), max(1, ratio)))
}

// former is the level before the last accepted change. For a week, a return to it is no anomaly.
type former struct {
	direction Direction // of the change; zero when there is none
	shift     float64
	gain      float64
	until     float64 // the model's age
	samples   int     // in a row at the former level
}

// returnSamples is how many samples at the former level bring it back.
const returnSamples = 3

// matches reports whether a sample is back at the former level, and gives that level.
func (f *former) matches(s *sample, baseline float64) (expected float64, ok bool) {
	if f.direction != -s.direction || s.tick.age > f.until {
		return 0, false
	}
	expected = baseline/f.gain + f.shift
	share := s.residual / (expected - s.forecast.expected)
	near := math.Abs(s.value-expected) < returnShare*math.Abs(expected)+grossScales*s.forecast.scale/f.gain
	return expected, near && 1/returnTimes < share && share < returnTimes
}

// keepsWeek reports whether the series has all but gone, and may yet return. What it does meanwhile
// is not learned, since the return would magnify it.
func (f *former) keepsWeek(s *sample) bool {
	return f.direction != 0 && f.gain < goneGain && s.tick.age <= f.until
}

func (m *Model) followReturn() {
	f := &m.former
	if f.samples++; f.samples < returnSamples {
		return
	}
	m.rescale(1 / f.gain)
	m.moveLevel(f.shift, 0)
	m.former, m.excursion = former{}, excursion{}
}

// alerts groups anomalous samples, so that one fault raises one alert.
type alerts struct {
	seen bool
	last int64 // the latest anomalous sample, in Unix milliseconds
}

// quietSeconds is how long a series must go without an anomaly before the next raises an alert.
const quietSeconds = 2.0 * hour

func (a *alerts) opensAt(time int64) bool {
	return !a.seen || math.Abs(float64(time-a.last)) > 1000*quietSeconds
}

func (a *alerts) learn(s *sample) {
	if s.verdict.Level == Anomalous {
		a.seen, a.last = true, s.tick.time
	}
}
