package learn

import (
	"fmt"
	"math"
	"time"
)

// Direction is the side of the expected value on which a sample lies.
type Direction int8

// The directions. The zero value is neither, or in Settings, both.
const (
	Low  Direction = -1
	High Direction = 1
)

// String gives "high", "low", or nothing.
func (d Direction) String() string {
	switch d {
	case High:
		return "high"
	case Low:
		return "low"
	}
	return ""
}

// side indexes what is kept once for each direction: 0 is low, 1 is high.
func (d Direction) side() int { return int(d+1) / 2 }

// directionOf gives the side on which a residual lies; High for none.
func directionOf(residual float64) Direction {
	if residual < 0 {
		return Low
	}
	return High
}

// directions lists both, in the order of their sides.
func directions() [2]Direction { return [2]Direction{Low, High} }

// Level says how far from normal a sample is. Each level implies those from Dev1 up to it.
type Level uint8

// The levels, in rising order.
const (
	Learning Level = iota
	Normal
	Dev1
	Dev2
	Dev3
	Anomalous
)

// String gives the level as class names spell it.
func (l Level) String() string {
	return [...]string{"learning", "normal", "dev1", "dev2", "dev3", "anomalous"}[min(l, Anomalous)]
}

// Verdict is the judgement of one sample, made before the sample was learned.
type Verdict struct {
	Value    float64
	Expected float64
	// Stddev is the deviation on the value's side of Expected.
	Stddev float64
	// Z is (Value - Expected) / Stddev.
	Z float64
	// Score is comparable between series: 1 is the edge of anomalous, 2 is twice as far out.
	Score float64
	// Direction is zero while learning and when normal.
	Direction Direction
	Level     Level
	// Alert is true on the sample that opens an incident.
	Alert bool
	// Leap is true when the level has just leapt or shifted, in Direction.
	Leap bool
	// Micro is true when the sample would be anomalous but for Settings.MinChange.
	Micro bool

	view      view  // the view that found the sample strangest
	unmatched uint8 // days before this one in which no value went as far
	job       uint8 // 1 + the index of the scheduled job that accounts for the sample, or 0

	// The rest is for the host's verdict. ignored is true for a departure that is under the minimum
	// change, in a direction that is not watched, or accounted for.
	ignored bool
	// failure is true if a series that never moves has gone to zero, or has left it by a step that matters.
	failure bool
	// guessed is true if the forecast is for a time of day, or kind of day, that has not been seen yet.
	guessed bool
	// hasMinimum is true if the series has a minimum change.
	hasMinimum bool
	// sudden is true for a jump, and gross for a fault that does not wear off.
	sudden, gross bool
	// allowance is the part of the residual that the envelope forgives, and span the series' range.
	allowance, span float64
}

// expect judges the value against another expectation.
func (v *Verdict) expect(expected, stddev float64) {
	v.Expected, v.Stddev, v.Z, v.allowance = expected, stddev, (clip(v.Value, largest)-expected)/stddev, 0
}

// Band is what the model expects at some time of the week.
type Band struct {
	Expected float64
	// Below and Above are the deviations on each side; Stddev is their mean.
	Stddev, Below, Above float64
	// Known is false for a time of day that the model has never seen.
	Known bool
}

// Explain says in a sentence why the sample at t got its verdict, such as
// "9x the usual for Sunday 03:00; no earlier day in 5 weeks went so high".
func (m *Model) Explain(t time.Time, v Verdict) string {
	if v.Level == Learning {
		return fmt.Sprintf("still learning: %d of %d samples", min(m.pace.samples, WarmUp), WarmUp)
	}
	when := m.timeOfWeek(t)
	switch {
	case v.job != 0 && int(v.job) <= m.schedule.count:
		return "as usual for " + m.schedule.episodes[v.job-1].describe(&m.calendar)
	case v.Level == Anomalous && v.view == missedView:
		return "the job that is usual for " + m.timeOfWeek(t.Add(-reach*slotSeconds*time.Second)) + " has not run"
	case v.Level == Anomalous && v.view == frozenView:
		return "has stopped changing, which is not usual for " + when
	case v.Micro:
		return size(v) + " for " + when + "; rare, but under the minimum change"
	case v.Level == Normal:
		return "as usual for " + when
	}
	sentence := size(v) + " for " + when
	if v.Level == Anomalous {
		sentence += manner(v.view)
	}
	return sentence + precedent(v)
}

// timeOfWeek names the slot of t.
func (m *Model) timeOfWeek(t time.Time) string {
	local, slot := t.In(m.settings.Zone), m.calendar.slot(t)
	name := local.Weekday().String()
	if slot/slotsPerDay == sunday && local.Weekday() != time.Sunday {
		name = "a holiday at"
	}
	seconds := slot % slotsPerDay * slotSeconds
	return fmt.Sprintf("%s %02d:%02d", name, seconds/hour, seconds%hour/minute)
}

// size compares by a ratio where that is the plainer way, and otherwise in deviations.
func size(v Verdict) string {
	if times := v.Value / v.Expected; math.Abs(v.Expected) > v.Stddev/2 && times >= 0 {
		switch {
		case times >= 1e6: // The usual is as good as zero.
			return "far above the usual"
		case times >= 10:
			return fmt.Sprintf("%.0fx the usual", times)
		case times >= 2:
			return fmt.Sprintf("%.2gx the usual", times)
		case times <= 0.5:
			return fmt.Sprintf("%.0f%% of the usual", 100*times)
		}
	}
	side, z := "above", math.Abs(v.Z)
	if v.Z < 0 {
		side = "below"
	}
	if z >= 1000 {
		return "far " + side + " the usual"
	}
	if z >= 10 {
		return fmt.Sprintf("%.0f deviations %s the usual", z, side)
	}
	return fmt.Sprintf("%.1f deviations %s the usual", z, side)
}

func manner(v view) string {
	switch v {
	case jumpView:
		return ", in a sudden leap"
	case slowView:
		return ", and it has lasted"
	case roughnessView:
		return ", and unusually erratic"
	default:
		return ""
	}
}

func precedent(v Verdict) string {
	switch days := v.unmatched; {
	case days >= 14:
		return fmt.Sprintf("; no earlier day in %d weeks went so %s", days/7, v.Direction)
	case days >= 2:
		return fmt.Sprintf("; none of the %d days before went so %s", days, v.Direction)
	}
	return ""
}
