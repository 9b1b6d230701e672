package learn

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"
)

// schedule learns the jobs that the week cannot hold: those that follow the calendar, and those
// whose cycle does not divide the week. It keeps the series' past excursions, and links those that
// are alike and came by a rule. A monthly job is known after two runs, and a cycle after three.
type schedule struct {
	episodes [keptEpisodes]episode
	count    int
}

const keptEpisodes = 16

// episode is a past excursion. Once it has a rule it stands for a job, and is that job's latest run.
type episode struct {
	start   int64 // Unix seconds
	seconds float32
	peak    float32 // the largest residual, with its sign
	// The rule is a period in seconds, or a set of monthRules.
	period int32
	rules  monthRules
}

func (e *episode) extend(s *sample) {
	e.seconds = float32(s.tick.time/1000 - e.start)
	if math.Abs(s.residual) > math.Abs(float64(e.peak)) {
		e.peak = float32(s.residual)
	}
}

func (e *episode) isJob() bool { return e.period != 0 || e.rules != 0 }

// monthRules is a set of ways in which days of different months can be the same day.
type monthRules uint8

const (
	sameFromEnd monthRules = 1 << iota
	sameDate
	firstWorkday
	lastWorkday
	sameWeekday // such as the second Tuesday
	sameWeekdayFromEnd
)

// monthDay is a local date.
type monthDay struct {
	month      int // since the year 0
	date, left int // left is how many days of the month follow
	weekday    time.Weekday
}

func monthDayOf(local int64) monthDay {
	t := time.Unix(local, 0).UTC()
	year, month, date := t.Date()
	return monthDay{12*year + int(month), date, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day() - date, t.Weekday()}
}

func (d monthDay) isWorkday() bool { return d.weekday != time.Saturday && d.weekday != time.Sunday }

func (d monthDay) isFirstWorkday() bool {
	return d.date == 1 && d.isWorkday() || d.date <= 3 && d.weekday == time.Monday
}

func (d monthDay) isLastWorkday() bool {
	return d.left == 0 && d.isWorkday() || d.left <= 2 && d.weekday == time.Friday
}

// shared gives the rules by which both are the same day of their months.
func (d monthDay) shared(o monthDay) (rules monthRules) {
	for i, holds := range [...]bool{
		d.left == o.left && d.left < 7,
		d.date == o.date,
		d.isFirstWorkday() && o.isFirstWorkday(),
		d.isLastWorkday() && o.isLastWorkday(),
		d.weekday == o.weekday && (d.date-1)/7 == (o.date-1)/7,
		d.weekday == o.weekday && d.left < 7 && o.left < 7,
	} {
		if holds {
			rules |= 1 << i
		}
	}
	return rules
}

// missedRuns is how many runs in a row a job may miss before it is forgotten.
const missedRuns = 2

// slack is how many seconds early or late a job may start.
func slack(cadence float64) int64 { return reach*slotSeconds + int64(cadence) }

// runAt gives the start of the job's last run that may have begun by now, and the rules that
// allow it. It also works back from the latest run, for a model that learns its history again.
func (e *episode) runAt(now int64, c *calendar, slack int64) (start int64, rules monthRules, ok bool) {
	period, since := int64(e.period), now-e.start
	if period%day == 0 { // Whole days, and months, go by the wall clock.
		since = c.local(now) - c.local(e.start)
	}
	if period != 0 {
		return now + slack - modulo(since+slack, period), 0, since <= (missedRuns+1)*period+slack+int64(e.seconds)
	}
	start = now + slack - modulo(since+slack, day)
	from, to := monthDayOf(c.local(e.start)), monthDayOf(c.local(start))
	rules = e.rules & from.shared(to)
	return start, rules, rules != 0 && to.month-from.month <= missedRuns+1
}

// explain gives the index of the job that accounts for a sample, or -1.
func (q *schedule) explain(s *sample, c *calendar) int {
	now, slack := s.tick.time/1000, slack(s.tick.cadence)
	for i := range q.count {
		e := &q.episodes[i]
		if size := s.residual / float64(e.peak); !e.isJob() || size <= 0 || size > alikeTimes {
			continue
		}
		if start, _, ok := e.runAt(now, c, slack); ok && now <= start+slack+int64(overrunTimes*float64(e.seconds)) {
			return i
		}
	}
	return -1
}

// cameLastWeek reports whether a sample repeats what the series did at this time last week, and so
// may be the second run of a weekly job.
func (q *schedule) cameLastWeek(s *sample, c *calendar) bool {
	now, slack := s.tick.time/1000, slack(s.tick.cadence)
	for i := range q.count {
		e := &q.episodes[i]
		if size := s.residual / float64(e.peak); size <= 0 || size > alikeTimes || abs(now-e.start-week) > day {
			continue
		}
		if since := c.local(now) - c.local(e.start) - week; -slack <= since && since <= slack+int64(overrunTimes*float64(e.seconds)) {
			return true
		}
	}
	return false
}

// ran notes that a sample was part of a run of the i-th job.
func (q *schedule) ran(i int, s *sample, c *calendar) {
	e, now, slack := &q.episodes[i], s.tick.time/1000, slack(s.tick.cadence)
	start, rules, _ := e.runAt(now, c, slack)
	if start <= e.start+2*slack {
		return
	}
	if e.period%day != 0 && now <= start+slack {
		start = now // A timer that counts from its last run drifts.
	}
	e.start, e.rules = start, rules
}

// learn enters an excursion that has ended.
func (q *schedule) learn(e episode, c *calendar, cadence float64) {
	slack := slack(cadence)
	if e.peak == 0 || slices.ContainsFunc(q.episodes[:q.count], func(o episode) bool { return abs(o.start-e.start) <= slack }) {
		return
	}
	// Two weeks apart is also the same weekday of two months, so cycles are tried first.
	if q.linkCycle(e, slack) {
		return
	}
	for i := range q.count {
		if o := &q.episodes[i]; !o.isJob() && e.isLike(o, slack) {
			if o.rules = e.monthApart(o, c, slack); o.rules != 0 {
				o.merge(e)
				return
			}
		}
	}
	q.add(e)
}

// linkCycle makes a job of e and the two latest episodes like it, if they are evenly spaced.
func (q *schedule) linkCycle(e episode, slack int64) bool {
	last, before := -1, -1
	for i := range q.count {
		switch o := &q.episodes[i]; {
		case o.isJob() || o.start > e.start || !e.isLike(o, slack):
		case last < 0 || o.start > q.episodes[last].start:
			last, before = i, last
		case before < 0 || o.start > q.episodes[before].start:
			before = i
		}
	}
	if before < 0 {
		return false
	}
	job := &q.episodes[last]
	if job.period = cycle(q.episodes[before].start, job.start, e.start, slack); job.period == 0 {
		return false
	}
	job.merge(e)
	q.count--
	q.episodes[before] = q.episodes[q.count]
	return true
}

func (e *episode) isLike(o *episode, slack int64) bool {
	size, length := float64(e.peak/o.peak), (float64(e.seconds)+float64(slack))/(float64(o.seconds)+float64(slack))
	return 1/alikeTimes <= min(size, length) && max(size, length) <= alikeTimes
}

// monthApart gives the rules by which two episodes began at the same time in neighbouring months.
func (e *episode) monthApart(o *episode, c *calendar, slack int64) monthRules {
	from, to := c.local(o.start), c.local(e.start)
	late := modulo(to-from+slack, day) - slack
	a, b := monthDayOf(from), monthDayOf(to-late)
	if late > slack || abs(int64(a.month-b.month)) != 1 {
		return 0
	}
	return a.shared(b)
}

// merge makes e stand for both runs of a job.
func (e *episode) merge(o episode) {
	e.start, e.seconds, e.peak = max(e.start, o.start), max(e.seconds, o.seconds), (e.peak+o.peak)/2
}

// The shortest and the longest cycle, in seconds.
const (
	minCycle = 3 * hour
	maxCycle = 10 * week
)

// cycle gives the period of three evenly spaced starts, or 0. One that divides the week is left to the profile.
func cycle(first, second, third, slack int64) int32 {
	period := (third - first) / 2
	if abs(second-first-period) > slack/2 || period < max(minCycle, 4*slack) || period > maxCycle {
		return 0
	}
	if times := (week + period/2) / period; times > 0 && abs(period-week/times) <= slack/2/times {
		return 0
	}
	if late := modulo(period+slack/2, day) - slack/2; late <= slack/2 {
		period -= late
	}
	return int32(period)
}

// add makes room if it must, by dropping what can no longer recur, or else the smallest episode.
func (q *schedule) add(e episode) {
	if q.count < keptEpisodes {
		q.episodes[q.count] = e
		q.count++
		return
	}
	worth := func(o *episode) float64 {
		switch age := e.start - o.start; {
		case o.period != 0 && age > (missedRuns+1)*int64(o.period), o.rules != 0 && age > (missedRuns+1)*31*day, !o.isJob() && age > 2*31*day:
			return 0
		case o.isJob():
			return math.Inf(1)
		}
		return math.Abs(float64(o.peak)) * (slotSeconds + float64(o.seconds))
	}
	least := 0
	for i := range q.episodes {
		if worth(&q.episodes[i]) < worth(&q.episodes[least]) {
			least = i
		}
	}
	q.episodes[least] = e
}

// describe says when a job runs, as in "the first Sunday of the month".
func (e *episode) describe(c *calendar) string {
	if e.period != 0 {
		if e.period%day == 0 {
			return fmt.Sprintf("a job that runs every %d days", e.period/day)
		}
		return fmt.Sprintf("a job that runs every %.3g hours", float64(e.period)/hour)
	}
	d := monthDayOf(c.local(e.start))
	switch monthRules(1 << bits.TrailingZeros8(uint8(e.rules))) {
	case sameFromEnd:
		if d.left == 0 {
			return "the last day of the month"
		}
		return fmt.Sprintf("the last day of the month but %d", d.left)
	case sameDate:
		return fmt.Sprintf("day %d of the month", d.date)
	case firstWorkday:
		return "the first working day of the month"
	case lastWorkday:
		return "the last working day of the month"
	case sameWeekday:
		return fmt.Sprintf("the %s %s of the month", [...]string{"first", "second", "third", "fourth", "fifth"}[(d.date-1)/7], d.weekday)
	}
	return fmt.Sprintf("the last %s of the month", d.weekday)
}

func abs(n int64) int64 { return max(n, -n) }
