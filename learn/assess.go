package learn

import (
	"math"
	"time"
)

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
	// wild is the furthest that this sample may pull averages and records.
	wild float64

	// rare is true for what is kept out of learning: anything that is anomalous, or would be
	// but for the user's minimum change or direction.
	rare    bool
	verdict Verdict
}

// jobEdge is how many noise widths the envelope must span to count as the edge of a job.
const jobEdge = 4.0

func (m *Model) assess(s *sample, t time.Time, value float64) {
	s.value = clip(value, largest)
	s.tick = m.pace.tick(t.UnixMilli())
	s.resolution = m.resolution.with(s.value)
	s.outlook = m.outlook
	if slot := m.calendar.slot(t); slot != s.outlook.slot {
		s.outlook = m.look(slot)
	}
	s.forecast = m.forecast(&s.outlook, s.resolution, s.tick.widen)
	if s.tick.samples == 0 {
		s.forecast.expected = s.value
	}
	m.compare(s)
	s.jump = m.recent.measure(s)
	s.wild = m.records.wild(s)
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
	leeway := o.highest - o.mean
	if s.residual < 0 {
		s.direction, leeway = Low, o.mean-o.lowest
	}
	if m.excursion.rareNow(s.direction) {
		leeway = 0
	}
	s.departure = s.residual - clip(s.residual, leeway)
	s.departureZ = math.Abs(s.departure) / s.forecast.scale
	s.surprise = s.residual
	if s.atEdge = o.highest-o.lowest > jobEdge*s.forecast.noise; s.atEdge {
		s.surprise = s.departure
	}
}

// stayShare is the score down to which a rare run goes on, so that it does not flap.
const stayShare = 0.9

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
		v.Score = min(v.Score, notQuite)
	}
	if v.Level > Normal || v.Micro {
		v.Direction = s.direction
	}
	if v.Level >= Dev2 {
		v.unmatched = m.extremes.unmatched(s)
	}
}

const (
	// notQuite caps the score of a sample that the settings keep from being anomalous.
	notQuite = 99 / 100.
	// leapShare is the strength from which a jump or a lasting shift is called a leap.
	leapShare = 3 / 4.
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
