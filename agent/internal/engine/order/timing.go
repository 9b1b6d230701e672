package order

import (
	"fmt"
	"time"

	"homeostat/agent/internal/rule"
	"homeostat/internal/units"
)

const (
	day       = 24 * time.Hour
	maxPeriod = 366 * day
)

// Timing is what at=, every=, jitter= and spread= say. The zero Timing lets a rule run whenever the agent does.
type Timing struct {
	// cycle is a day or an hour, and at is the reading of the clock within it.
	cycle, at             time.Duration
	every, jitter, spread time.Duration
}

// ReadTiming takes a rule's options.
func ReadTiming(r *rule.Reader) Timing {
	var t Timing
	at, hasAt := r.Value("at")
	every, hasEvery := r.Value("every")
	longest := maxPeriod
	if hasEvery {
		t.every = Duration(r, every, "every", time.Second, maxPeriod)
	}
	if hasAt {
		t.readClock(r, at)
		if longest = t.cycle; hasEvery {
			r.Fail(every, "a rule cannot have both at= and every=", "keep one")
		}
	}
	if v, ok := r.Value("jitter"); ok {
		if t.jitter = Duration(r, v, "jitter", 0, longest); !hasAt && !hasEvery {
			r.Fail(v, "jitter= needs a time to add to", "add at=02:00 or every=6h")
		}
	}
	if !r.Rule.Section.Takes("spread") {
		return t
	}
	if v, ok := r.Value("spread"); ok {
		if t.spread = Duration(r, v, "spread", time.Second, maxPeriod); hasAt || hasEvery {
			r.Fail(v, "spread= takes a piece in every run, so it cannot go with at= or every=", "keep one")
		}
	}
	return t
}

func (t *Timing) readClock(r *rule.Reader, v rule.Value) {
	t.cycle = day
	clock, err := time.Parse("15:04", v.Text)
	if err != nil {
		if clock, err = time.Parse("*:04", v.Text); err == nil {
			t.cycle = time.Hour
		}
	}
	if err != nil {
		r.Fail(v, fmt.Sprintf("at cannot be %q", v.Text), "give a time of day such as 02:30, or *:15 for every hour")
	}
	t.at = time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute
}

// Duration reads a length of time from low to high. what names it in a message.
func Duration(r *rule.Reader, v rule.Value, what string, low, high time.Duration) time.Duration {
	d, err := units.ParseDuration(v.Text)
	if err != nil || d < low || d > high {
		r.Fail(v, fmt.Sprintf("%s cannot be %q", what, v.Text),
			fmt.Sprintf("give a length of time with its unit, as in 5m, from %s to %s", units.FormatDuration(low), units.FormatDuration(high)))
		return low
	}
	return d
}
