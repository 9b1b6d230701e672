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
	o := m.look(m.calendar.slot(t))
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
