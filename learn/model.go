// Package learn turns a series of readings into verdicts.
package learn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

const warmUp = 120

// Model is what has been learned about one series. It is not safe for concurrent use.
type Model struct {
	settings Settings
	calendar calendar
	state    struct {
		Samples, Last, LastAnomalous int64
		Learned, Mean, Variance      float64
		Slots                        [slotsPerWeek]struct{ Mean, Weight float32 }
	}
}

// New returns a model that knows nothing.
func New(s Settings) *Model {
	m := &Model{}
	m.Configure(s)
	return m
}

// Configure changes the settings and keeps what was learned.
func (m *Model) Configure(s Settings) {
	m.settings = s.withDefaults()
	m.calendar = newCalendar(m.settings)
}

// Samples is how many samples the model has learned.
func (m *Model) Samples() int64 { return m.state.Samples }

// Learned is how much time those samples cover.
func (m *Model) Learned() time.Duration { return time.Duration(m.state.Learned * float64(time.Second)) }

// Last is the time of the newest sample learned, to the millisecond; zero if there is none.
func (m *Model) Last() time.Time {
	if m.state.Samples == 0 {
		return time.Time{}
	}
	return time.UnixMilli(m.state.Last)
}

// Expect gives the band for the time of the week in which t falls.
func (m *Model) Expect(t time.Time) Band {
	slot := m.state.Slots[m.calendar.slot(t)]
	trust := float64(slot.Weight / (slot.Weight + 1))
	d := max(math.Sqrt(m.state.Variance), 0.5)
	return Band{trust*float64(slot.Mean) + (1-trust)*m.state.Mean, d, d, d, m.state.Samples > 0}
}

// Judge gives the verdict on a sample and changes nothing.
func (m *Model) Judge(t time.Time, value float64) Verdict {
	b := m.Expect(t)
	v := Verdict{Value: value, Expected: b.Expected, Stddev: b.Stddev, Z: (value - b.Expected) / b.Stddev}
	if m.state.Samples < warmUp {
		return v
	}
	v.Score = m.settings.Sensitivity * math.Abs(v.Z) / 6
	v.Level = Normal + Level(min(math.Abs(v.Z), 3))
	if v.Score >= 1 {
		v.Level, v.Leap = Anomalous, true
	}
	if math.Abs(value-b.Expected) < m.settings.MinChange {
		v.Level, v.Micro, v.Leap = min(v.Level, Dev1), v.Level == Anomalous, false
	}
	if v.Level > Normal {
		v.Direction = Direction(math.Copysign(1, v.Z))
	}
	v.Alert = v.Level == Anomalous && t.UnixMilli()-m.state.LastAnomalous > 2000*hour
	return v
}

// Observe judges a sample, then learns it. A sample no later than Last is only judged.
func (m *Model) Observe(t time.Time, value float64) Verdict {
	v, s := m.Judge(t, value), &m.state
	if s.Samples > 0 && t.UnixMilli() <= s.Last {
		return v
	}
	if s.Samples > 0 {
		s.Learned += min(float64(t.UnixMilli()-s.Last)/1000, hour)
		s.Variance += (min(v.Z*v.Z, 36)*v.Stddev*v.Stddev - s.Variance) / float64(min(s.Samples, 2000))
	}
	s.Samples, s.Last = s.Samples+1, t.UnixMilli()
	if v.Level == Anomalous {
		s.LastAnomalous = s.Last
		return v
	}
	s.Mean += (value - s.Mean) / float64(min(s.Samples, 2000))
	slot := &s.Slots[m.calendar.slot(t)]
	slot.Weight = min(slot.Weight+1, 20)
	slot.Mean += (float32(value) - slot.Mean) / slot.Weight
	return v
}

type view uint8

// Explain says in a sentence why the sample at t got its verdict.
func (m *Model) Explain(t time.Time, v Verdict) string {
	return fmt.Sprintf("%.1f deviations from the usual for %s", v.Z, t.In(m.settings.Zone).Format("Monday 15:04"))
}

// AppendBinary appends the model's state, without its settings.
func (m *Model) AppendBinary(b []byte) ([]byte, error) {
	return binary.Append(append(b, 0), binary.LittleEndian, &m.state)
}

// MarshalBinary gives the model's state, without its settings.
func (m *Model) MarshalBinary() ([]byte, error) { return m.AppendBinary(nil) }

// Restore reads what MarshalBinary wrote. It refuses another version of the learner's state.
func Restore(data []byte, s Settings) (*Model, error) {
	m := New(s)
	if len(data) == 0 || data[0] != 0 {
		return nil, errors.New("written by another version of the learner")
	}
	return m, binary.Read(bytes.NewReader(data[1:]), binary.LittleEndian, &m.state)
}
