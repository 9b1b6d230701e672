package learn

import (
	"math"
	"slices"
	"time"
)

// Spans of time, in seconds.
const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
	week   = 7 * day
)

// The week is folded into five-minute slots of local time, counted from Monday 00:00.
const (
	slotSeconds  = 5 * minute
	slotsPerDay  = day / slotSeconds
	slotsPerWeek = 7 * slotsPerDay
	saturday     = 5
	sunday       = 6
	// epochWeekday is the weekday of 1970-01-01, a Thursday.
	epochWeekday = 3
)

// calendar maps instants to slots.
type calendar struct {
	zone     *time.Location
	holidays []int64 // local days since 1970, sorted
	// offset is the zone's, in seconds. It holds for Unix times in [from, until).
	offset, from, until int64
}

func newCalendar(s Settings) calendar {
	c := calendar{zone: s.Zone}
	for _, d := range s.Holidays {
		c.holidays = append(c.holidays, time.Date(d.Year, d.Month, d.Day, 0, 0, 0, 0, time.UTC).Unix()/day)
	}
	slices.Sort(c.holidays)
	return c
}

// slot gives the slot of the week for t. A holiday's slots are Sunday's.
func (c *calendar) slot(t time.Time) int {
	unix := t.Unix()
	if unix < c.from || unix >= c.until {
		c.findOffset(t)
	}
	local := unix + c.offset
	second := modulo(local, day)
	date := (local - second) / day
	weekday := modulo(date+epochWeekday, 7)
	if _, holiday := slices.BinarySearch(c.holidays, date); holiday {
		weekday = sunday
	}
	return int(weekday*slotsPerDay + second/slotSeconds)
}

// local gives the wall clock's seconds since 1970 at a Unix time.
func (c *calendar) local(unix int64) int64 {
	_, offset := time.Unix(unix, 0).In(c.zone).Zone()
	return unix + int64(offset)
}

func (c *calendar) findOffset(t time.Time) {
	local := t.In(c.zone)
	_, offset := local.Zone()
	from, until := local.ZoneBounds()
	c.offset, c.from, c.until = int64(offset), from.Unix(), until.Unix()
	if until.IsZero() {
		c.until = math.MaxInt64
	}
}

func modulo(a, b int64) int64 { return (a%b + b) % b }

// slotAfter gives the slot n after this one, round the week. n may be negative.
func slotAfter(slot, n int) int { return (slot + n + slotsPerWeek) % slotsPerWeek }
