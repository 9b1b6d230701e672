package learn

import (
	"math"
	"time"
)

// WarmUp is how many samples a model learns before it gives any level but Learning.
const WarmUp = 120

// largest bounds the values that are learned, so that sums of them fit the profile's float32.
const largest = 1e30

// Model is what has been learned about one series. It is not safe for concurrent use.
type Model struct {
	settings Settings
	calendar calendar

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
	incident     incident
	extremes     extremes
	distribution distribution
}

// New returns a model that knows nothing.
func New(s Settings) *Model {
	m := &Model{resolution: 1, deviation: newDeviation(), tails: newTails()}
	m.outlook.slot = noSlot
	m.Configure(s)
	return m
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
func (m *Model) Last() time.Time {
	if m.pace.samples == 0 {
		return time.Time{}
	}
	return time.UnixMilli(m.pace.last)
}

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
	forecast   forecast

	// residual is value - expected, and direction its sign.
	residual  float64
	direction Direction
	// departure is the part of the residual that lies outside the envelope.
	departure float64
	// departureZ is its size, in scales.
	departureZ float64
	// atEdge is true near the start or end of a job, where the forecast depends on its timing.
	atEdge bool
	// surprise is the residual, or at an edge only the departure.
	surprise float64
	jump     jump
	smoothed smoothed
	// maxPull is the furthest that this sample may pull averages and records.
	maxPull float64

	// rare is true for what is kept out of learning: anything that is anomalous, or would be
	// but for the user's minimum change or direction.
	rare    bool
	verdict Verdict
}

func (m *Model) assess(s *sample, t time.Time, value float64) {
	s.value = clip(value, largest)
	s.tick = m.pace.tick(t.UnixMilli())
	s.resolution = m.resolution.with(s.value)
	s.outlook = m.outlook
	if slot := m.calendar.slot(t); slot != s.outlook.slot {
		s.outlook = m.outlookFor(slot)
	}
	s.forecast = m.forecast(&s.outlook, s.resolution, s.tick.widen)
	if s.tick.samples == 0 {
		s.forecast.expected = s.value
	}
	m.compare(s)
	s.jump = m.recent.measure(s)
	s.maxPull = m.records.maxPull(s)
	s.smoothed = m.smoothed.with(s, m.recent.latest())

	stddev := m.deviation.at(s.forecast, s.direction)
	s.verdict = Verdict{Value: value, Expected: s.forecast.expected, Stddev: stddev, Z: s.residual / stddev}
	if s.tick.samples >= WarmUp {
		m.grade(s)
	}
}

// compare measures the value against the forecast and its envelope. The envelope forgives a job
// that is early or late, but not one that is already known to have gone wrong.
func (m *Model) compare(s *sample) {
	o := &s.outlook
	s.residual = s.value - s.forecast.expected
	s.direction = High
	allowance := o.highest - o.mean
	if s.residual < 0 {
		s.direction, allowance = Low, o.mean-o.lowest
	}
	if m.excursion.rareNow(s.direction) {
		allowance = 0
	}
	s.departure = s.residual - clip(s.residual, allowance)
	s.departureZ = math.Abs(s.departure) / s.forecast.scale
	s.surprise = s.residual
	if s.atEdge = o.highest-o.lowest > jobEdge*s.forecast.noise; s.atEdge {
		s.surprise = s.departure
	}
}

// grade turns the views' strengths into the verdict, within the user's settings.
func (m *Model) grade(s *sample) {
	v := &s.verdict
	strengths := m.strengths(s)
	v.Score, v.view = strengths.combined()
	weight := m.settings.Sensitivity / (m.excursion.tolerance(s.direction) * m.pace.tolerance(s.tick, m.recent.away))
	v.Score *= weight
	s.rare = v.Score >= 1 || v.Score >= stayShare && m.excursion.rareNow(s.direction)

	v.Level = levelOf(v.Z)
	small := math.Abs(s.residual) < m.settings.MinChange
	switch watched := m.settings.Direction != -s.direction; {
	case small:
		v.Level, v.Micro = min(v.Level, Dev1), s.rare && watched
	case s.rare && watched:
		v.Level = Anomalous
		v.Alert = m.incident.opensAt(s.tick.time)
		v.Leap = weight*max(strengths[jumpView], strengths[slowView]) >= leapShare
	}
	if v.Level != Anomalous {
		v.Score = min(v.Score, almostAnomalous)
	}
	if v.Level > Normal || v.Micro {
		v.Direction = s.direction
	}
	if v.Level >= Dev2 {
		v.unmatched = m.extremes.unmatched(s)
	}
}

const (
	// almostAnomalous caps the score of a sample that the settings keep from being anomalous.
	almostAnomalous = 99 / 100.
)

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
	m.resolution = s.resolution
	m.outlook = s.outlook
	if s.value != m.profile.mean {
		m.profile.allocate(s.outlook.slot, m.pace.age)
	}

	m.visits.add(s, s.value-m.level.shift, &m.profile)
	m.recent.add(s)
	m.smoothed = s.smoothed
	if !s.rare {
		m.profile.follow(s)
		m.level.learn(s, m.spread)
		m.learnSpread(s)
		m.deviation.learn(s)
	}
	if !s.rare || !m.excursion.rareNow(s.direction) {
		// A fault counts once among the series' large values, however long it lasts.
		m.tails.learn(s)
	}
	m.records.learn(s, m.settings.Memory.Seconds())
	if shift, lasting := m.excursion.learn(s); lasting {
		m.level.shift += shift
	}
	m.incident.learn(s)
	if days := m.extremes.add(s); days > 0 {
		m.distribution.age(float64(days) * day / m.settings.Memory.Seconds())
	}
	m.distribution.add(s.verdict)
}

// refine prepares for samples that come many times as often as those learned so far, as when a
// daemon starts on imported ten-minute averages. Averages are calmer than what they were
// made from, so bands are widened, and tails learned afresh.
func (m *Model) refine(times float64) {
	widen := widening(times)
	m.profile.widen(widen)
	m.spread *= widen
	m.recent.widen(widen)
	m.tails.restart()
}
