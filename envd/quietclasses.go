package envd

import (
	"fmt"
	"strings"
	"time"
)

// classesDuring writes an expression of time classes that holds each week from one time, which
// starts a five-minute slot, until the end of the slot that the other ends. No clock change may lie between.
func classesDuring(from, to time.Time) string {
	if cut := to.Truncate(quietSlot); cut.Before(to) {
		to = cut.Add(quietSlot)
	}
	var days []string
	for t := from; t.Before(to); {
		day, start := t.Weekday(), t
		var parts []string
		for t.Before(to) && t.Weekday() == day {
			class, length := widestClass(t, to.Sub(t))
			parts, t = append(parts, class), t.Add(length)
		}
		switch {
		case t.Sub(start) == quietDay:
			days = append(days, day.String())
		case len(parts) == 1:
			days = append(days, day.String()+"."+parts[0])
		default:
			days = append(days, day.String()+".("+strings.Join(parts, "|")+")")
		}
	}
	return strings.Join(days, "|")
}

// widestClass names the longest stretch that starts at t and fits in what is left.
func widestClass(t time.Time, left time.Duration) (class string, length time.Duration) {
	hour, minute := fmt.Sprintf("Hr%02d", t.Hour()), t.Minute()
	switch {
	case minute == 0 && left >= time.Hour:
		return hour, time.Hour
	case minute%15 == 0 && left >= quietStep:
		return fmt.Sprintf("%s_Q%d", hour, minute/15+1), quietStep
	}
	return fmt.Sprintf("%s.Min%02d_%02d", hour, minute, (minute+5)%60), quietSlot
}
