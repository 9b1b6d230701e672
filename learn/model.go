package learn

import (
	"math"
	"time"
)

// largest bounds the values that are learned, so that sums of them fit the profile's float32.
const largest = 1e30

// Model is what has been learned about one series. It is not safe for concurrent use.
type Model struct {
	settings Settings
	calendar calendar
	// first is nil after the warm-up. Pointers come first, since the garbage collector reads as far as the last.
	first *firstSamples

	pace         pace
	resolution   resolution
	profile      profile
	outlook      outlook // for the slot of the latest sample
	visits       visits
	level        level
	spread       float64
	deviation    deviation
	recent       recent
	smoothed     smoothed
	tails        tails
	records      records
	excursion    excursion
	former       former
	alerts       alerts
	valueRange   valueRange
	freeze       freeze
	attendance   attendance
	schedule     schedule
	extremes     extremes
	distribution distribution
}

// New returns a model that knows nothing.
func New(s Settings) *Model {
	m := &Model{}
	m.Configure(s)
	m.reset()
	m.first = new(firstSamples)
	return m
}

// reset forgets all that was learned.
func (m *Model) reset() {
	*m = Model{settings: m.settings, calendar: m.calendar, resolution: 1, deviation: newDeviation(), tails: newTails()}
	m.outlook.slot, m.attendance.missRate = noSlot, firstMissRate
	m.profile.remember(m.settings.Memory.Seconds())
}

// Configure changes the settings and keeps what was learned. Slots learned in another zone
// stay where they were; to move them, learn the history again.
func (m *Model) Configure(s Settings) {
	m.settings = s.withDefaults()
	m.calendar = newCalendar(m.settings)
	m.profile.remember(m.settings.Memory.Seconds())
}

// Samples is how many samples the model has learned.
func (m *Model) Samples() int64 { return m.pace.samples }

// Learned is how much time those samples cover, gaps left out.
func (m *Model) Learned() time.Duration { return time.Duration(m.pace.age * float64(time.Second)) }

// Last is the time of the newest sample learned, to the millisecond; zero if there is none.
func (m *Model) Last() time.Time { return m.pace.lastTime() }

// Expect gives the band for the time of the week in which t falls, as learned so far.
func (m *Model) Expect(t time.Time) Band {
	o := m.outlookFor(m.calendar.slot(t))
	f := m.forecast(&o, m.resolution, 1)
	below, above := m.deviation.at(f, Low), m.deviation.at(f, High)
	return Band{Expected: f.expected, Stddev: (below + above) / 2, Below: below, Above: above, Known: o.known}
}

// Judge gives the verdict that Observe would give, and learns nothing.
func (m *Model) Judge(t time.Time, value float64) Verdict {
	if !finite(value) {
		return Verdict{Value: value}
	}
	var s sample
	m.assess(&s, t, value)
	return s.verdict
}

// Observe judges a sample, then learns it. A sample no later than Last is only judged.
// A value that is not finite gets the level Learning, and is not learned.
func (m *Model) Observe(t time.Time, value float64) Verdict {
	if !finite(value) || m.pace.samples > 0 && t.UnixMilli() <= m.pace.last {
		return m.Judge(t, value)
	}
	var s sample
	m.assess(&s, t, value)
	m.learn(&s)
	return s.verdict
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// clip limits x to [-limit, limit].
func clip(x, limit float64) float64 {
	if x > limit {
		return limit
	}
	if x < -limit {
		return -limit
	}
	return x
}

// sample is one value with everything worked out from it. assess fills it without changing
// the model; learn then applies it.
type sample struct {
	value      float64
	tick       tick
	resolution resolution
	outlook    outlook
	newSlot    bool // whether it is the first sample in its slot
	forecast   forecast

	// residual is value - expected, and direction its sign.
	residual  float64
	direction Direction
	// departure is the part of the residual that lies outside the envelope, and departureZ its size in scales.
	departure, departureZ float64
	// atEdge is true near the start or end of a job, where the forecast depends on its timing.
	atEdge bool
	// surprise is the residual, or at an edge only the departure.
	surprise float64
	jump     jump
	smoothed smoothed
	freeze   freeze
	// maxPull is the furthest that this sample may pull averages and records.
	maxPull float64
	// due is true if a job should have run by now, and missed if it has not.
	due, missed bool
	// returned is true for a sample that is back at the level before an accepted change.
	returned bool

	// rare is true for what is kept out of learning: anything that is anomalous, or would be
	// but for the user's minimum change or direction.
	rare bool
	// tolerated is true for what would be rare if its excursion were new, and gross as excursion.isGross says.
	tolerated, gross bool
	verdict          Verdict
}

func (m *Model) assess(s *sample, t time.Time, value float64) {
	s.value = clip(value, largest)
	s.tick = m.pace.tick(t.UnixMilli())
	s.resolution = m.resolution.with(s.value)
	s.outlook = m.outlook
	if slot := m.calendar.slot(t); slot != s.outlook.slot {
		s.outlook, s.newSlot = m.outlookFor(slot), true
	}
	s.forecast = m.forecast(&s.outlook, s.resolution, s.tick.widen)
	// A step is not put down to rounding if the user says that it matters, or if it leaves nothing.
	step := float64(s.resolution)
	stepMatters, gone := m.settings.MinChange > 0 && m.settings.MinChange < step, s.value == 0 && s.forecast.expected > 0.75*step
	if stepMatters || gone {
		s.forecast = m.forecast(&s.outlook, s.resolution/10, s.tick.widen)
	}
	if s.tick.samples == 0 {
		s.forecast.expected = s.value
	}
	span, latest := m.valueRange.peaks.usual, m.recent.latest()
	m.compare(s)
	s.jump = m.recent.measure(s)
	s.maxPull = s.tick.limit(maxPullRanges * max(span, minRangeFloors*s.forecast.floor))
	s.smoothed = m.smoothed.with(s, latest)
	s.freeze = m.freeze.with(s, latest, m.spread, m.settings.Memory.Seconds())
	s.due, s.missed = m.attendance.check(s)
	s.gross = m.excursion.isGross(s, span)

	stddev := m.deviation.at(s.forecast, s.direction)
	s.verdict = Verdict{
		Value: value, Expected: s.forecast.expected, Stddev: stddev, Z: s.residual / stddev,
		allowance: math.Abs(s.residual - s.departure), span: span, gross: s.gross, hasMinimum: m.settings.MinChange > 0,
		guessed: (!s.outlook.known || s.outlook.borrowed) && s.tick.age > hour,
	}
	if s.tick.samples >= WarmUp {
		m.grade(s)
		s.verdict.failure = s.verdict.Level == Anomalous && span == 0 && (gone || stepMatters && math.Abs(s.forecast.expected) < step/2)
	}
}

// compare measures the value against the forecast and its envelope. The envelope forgives a job
// that is early or late, but not one that is already known to have gone wrong.
func (m *Model) compare(s *sample) {
	o := &s.outlook
	s.residual = s.value - s.forecast.expected
	s.direction = directionOf(s.residual)
	allowance := o.highest - o.mean
	if s.direction == Low {
		allowance = o.mean - o.lowest
	}
	if m.excursion.rareNow(s.direction) {
		allowance = 0
	}
	s.departure = s.residual - clip(s.residual, allowance)
	s.departureZ = math.Abs(s.departure) / max(s.forecast.scale, minJobSpread*allowance)
	s.surprise = s.residual
	if s.atEdge = o.highest-o.lowest > jobEdge*s.forecast.noise || o.jobSpread > 0; s.atEdge {
		s.surprise = s.departure
	}
}

// grade turns the views' strengths into the verdict.
func (m *Model) grade(s *sample) {
	v := &s.verdict
	strengths := m.strengths(s)
	weight := m.settings.Sensitivity / (m.excursion.tolerance(s) * m.pace.tolerance(s.tick, m.recent.away))
	v.Score, v.view = strengths.combined()
	v.Score *= weight
	v.sudden = weight*strengths[jumpView] >= leapShare && 2*math.Abs(s.jump.size) > math.Abs(s.residual)
	if m.excursion.staysGross(s) {
		v.Score = max(v.Score, weight*s.departureZ/grossScales)
	}
	s.tolerated = v.Score*m.excursion.tolerance(s) >= 1
	leap := weight*max(strengths[jumpView], strengths[slowView]) >= leapShare
	if frozen := m.settings.Sensitivity * s.freeze.strength(s); frozen > v.Score {
		v.Score, v.view = frozen, frozenView
	}
	s.rare = v.Score >= 1 || v.Score >= stayShare && m.excursion.rareNow(s.direction)

	switch {
	case (s.rare || math.Abs(v.Z) > 3) && m.excuse(s):
		m.classify(s, false)
	case !s.rare && s.missed && m.attendance.missRate < reliableRate:
		v.Score, v.view = m.settings.Sensitivity*missedScore, missedView
		v.expect(v.Expected+s.outlook.dueMean-s.outlook.mean, v.Stddev)
		m.classify(s, v.Score >= 1)
	default:
		m.classify(s, s.rare)
		v.Leap = leap && v.Level == Anomalous
	}
}

// excuse reports whether something that the week does not hold accounts for a sample: a scheduled
// job, or a return to the former level. If so, the sample is judged against that.
func (m *Model) excuse(s *sample) bool {
	v := &s.verdict
	if expected, ok := m.former.matches(s, m.baseline(&s.outlook)); ok && s.rare {
		s.returned = true
		v.expect(expected, max(v.Stddev, math.Abs(s.value-expected)))
	} else if i := m.schedule.explain(s, &m.calendar); i >= 0 {
		v.job = uint8(i + 1)
		peak := float64(m.schedule.episodes[i].peak)
		v.expect(v.Expected+clip(s.residual, math.Abs(peak)), max(v.Stddev, math.Abs(peak)))
	} else {
		return false
	}
	s.rare, v.Score, v.ignored = false, 0, true
	return true
}

// almostAnomalous caps the score of a sample that the settings keep from being anomalous.
const almostAnomalous = 0.99

// classify gives the verdict its level, within the user's settings.
func (m *Model) classify(s *sample, rare bool) {
	v := &s.verdict
	direction := directionOf(v.Z)
	small, watched := math.Abs(s.value-v.Expected) < m.settings.MinChange, m.settings.Direction != -direction
	v.Level, v.ignored = levelOf(v.Z), v.ignored || small || !watched || v.Z > 3 && m.schedule.cameLastWeek(s, &m.calendar)
	switch {
	case small:
		v.Level, v.Micro = min(v.Level, Dev1), rare && watched
	case rare && watched:
		v.Level, v.Alert = Anomalous, m.alerts.opensAt(s.tick.time)
	}
	if v.Level != Anomalous {
		v.Score = min(v.Score, almostAnomalous)
	}
	if v.Level > Normal || v.Micro {
		v.Direction = direction
	}
	if v.Level >= Dev2 && v.view < frozenView {
		v.unmatched = uint8(m.extremes.unmatched(s))
	}
}

func levelOf(z float64) Level {
	switch z = math.Abs(z); {
	case z > 3:
		return Dev3
	case z > 2:
		return Dev2
	case z > 1:
		return Dev1
	}
	return Normal
}

// learn applies an assessed sample to every part of the model.
func (m *Model) learn(s *sample) {
	if s.tick.samples == 0 {
		m.profile.mean = s.value
	}
	if finer := m.pace.advance(s.tick); finer > 1 {
		m.refine(finer)
	}
	m.resolution, m.outlook, m.freeze = s.resolution, s.outlook, s.freeze
	m.alerts.learn(s)
	m.attendance.learn(s)
	if days := m.extremes.add(s); days > 0 {
		m.distribution.age(float64(days) * day / m.settings.Memory.Seconds())
	}
	m.distribution.add(s.verdict)

	switch {
	case s.verdict.job != 0:
		m.schedule.ran(int(s.verdict.job-1), s, &m.calendar)
	case s.returned:
		m.recent.add(s)
		m.followReturn()
	default:
		m.former.samples = 0
		m.learnWeek(s)
		m.learnLimits(s)
		m.followExcursion(s)
	}
	if m.first != nil {
		m.warmUp(s)
	}
}

// learnWeek teaches the profile, the level and the band.
func (m *Model) learnWeek(s *sample) {
	if s.value != m.profile.mean {
		m.profile.allocate(s.outlook.slot, m.pace.age)
	}
	kept := m.former.keepsWeek(s)
	if !kept && !s.verdict.failure {
		m.visits.add(s, s.value-m.level.shift, &m.profile)
	}
	if s.rare {
		return
	}
	if !m.excursion.gross || m.excursion.seconds < grossSeconds {
		m.level.learn(s, m.spread)
		if !kept {
			m.level.minSpread *= 1 - s.tick.gain(minSpreadSeconds, 0)
			m.profile.follow(s)
		}
	}
	if !s.tolerated && !kept {
		m.learnSpread(s)
		if m.excursion.direction != s.direction {
			m.deviation.learn(s)
		}
	}
}

// learnLimits teaches what the views are measured against.
func (m *Model) learnLimits(s *sample) {
	m.smoothed = s.smoothed
	if s.rare && !m.excursion.rareNow(s.direction) || !s.rare && !s.tolerated {
		// A fault counts once among the series' large values, however long it lasts.
		m.tails.learn(s)
	}
	if !m.former.keepsWeek(s) {
		m.valueRange.learn(s, m.recent.latest())
	}
	m.recent.add(s)
	m.records.learn(s, m.settings.Memory.Seconds())
}

// refine prepares for samples that come many times as often as those learned so far, as when a
// daemon starts on imported ten-minute averages. Averages are calmer than what they were
// made from, so bands are widened, and tails learned afresh.
func (m *Model) refine(times float64) {
	widen := widening(times)
	m.profile.scale(1, widen)
	m.spread *= widen
	m.recent.widen(widen)
	m.tails.restart()
}
