package learn

import (
	"fmt"
	"math"
	"time"
)

// Explain says in a sentence why the sample at t got its verdict, such as
// "9x the usual for Sunday 03:00; no earlier day in 5 weeks went so high".
func (m *Model) Explain(t time.Time, v Verdict) string {
	if v.Level == Learning {
		return fmt.Sprintf("still learning: %d of %d samples", min(m.pace.samples, WarmUp), WarmUp)
	}
	when := m.timeOfWeek(t)
	switch {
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
