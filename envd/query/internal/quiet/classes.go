package quiet

import (
	"fmt"
	"strings"
	"time"
)

// classesDuring writes an expression of time classes that holds each week from one time, which
// starts a five-minute slot, until the end of the slot that the other ends. No clock change may lie between.
func classesDuring(from, to time.Time) string {
	if cut := to.Truncate(slotTime); cut.Before(to) {
		to = cut.Add(slotTime)
	}
	var days []string
	for t := from; t.Before(to); {
		weekday, start := t.Weekday(), t
		var parts []string
		for t.Before(to) && t.Weekday() == weekday {
			class, length := widestClass(t, to.Sub(t))
			parts, t = append(parts, class), t.Add(length)
		}
		switch {
		case t.Sub(start) == day:
			days = append(days, weekday.String())
		case len(parts) == 1:
			days = append(days, weekday.String()+"."+parts[0])
		default:
			days = append(days, weekday.String()+".("+strings.Join(parts, "|")+")")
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
	case minute%15 == 0 && left >= step:
		return fmt.Sprintf("%s_Q%d", hour, minute/15+1), step
	}
	return fmt.Sprintf("%s.Min%02d_%02d", hour, minute, (minute+5)%60), slotTime
}
