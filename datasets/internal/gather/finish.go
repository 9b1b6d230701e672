package gather

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"homeostat/datasets/internal/cell"
	"homeostat/internal/series"
)

// Series has strictly rising times, in Unix milliseconds.
type Series struct {
	Name   string
	Times  []int64
	Values []float64
}

const namesShown = 8

// Finish returns the series that hold samples, and the notes.
func (c *Collector) Finish() ([]Series, []string, error) {
	decimal, days, err := c.readings()
	if err != nil {
		return nil, nil, err
	}
	if err := c.checkPatterns(); err != nil {
		return nil, nil, err
	}
	c.noteUnits(decimal)
	var all []Series
	var empty []string
	var dropped repeats
	for _, name := range c.names {
		s, err := c.unwind(name, decimal, days)
		if err != nil {
			return nil, nil, err
		}
		s.sort()
		s.dropRepeats(&dropped)
		if matchesAny(c.Counters, name) {
			if resets := s.differentiate(); resets > 0 {
				c.Notef("counter %q was reset %s, which leaves gaps", name, Count(resets, "time"))
			}
		}
		if len(s.Times) == 0 {
			empty = append(empty, name)
		} else {
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		return nil, nil, errors.New(strings.Join(append([]string{"no samples: there is no time with a number"}, c.notes...), "; "))
	}
	if len(empty) > 0 {
		c.Notef("left out, with no readings: %s", list(empty))
	}
	err = c.reportRepeats(dropped)
	return all, c.notes, err
}

// noteUnits shows a conversion, so that nobody makes it a second time with a factor.
func (c *Collector) noteUnits(decimal cell.Reading) {
	value := c.scaledTo.Value
	if decimal == cell.Comma {
		value = c.scaledTo.Other
	}
	if c.scaledTo.Scaled {
		c.Notef("units were converted, as on %s, which is %.12g", c.firstScaled, value)
	}
}

func (c *Collector) checkPatterns() error {
	for i, pattern := range slices.Concat(c.Select, c.Counters) {
		if !slices.ContainsFunc(c.names, func(name string) bool { return series.MatchForeign(pattern, name) }) {
			flag := "--series"
			if i >= len(c.Select) {
				flag = "--counter"
			}
			return fmt.Errorf("%s %q matches no series; the file has %s", flag, pattern, list(slices.Concat(c.names, c.passed)))
		}
	}
	return nil
}

func list(names []string) string {
	text := strings.Trim(fmt.Sprintf("%.80q", names[:min(len(names), namesShown)]), "[]")
	if len(names) >= namesShown {
		text += " ..."
	}
	return cmp.Or(text, "none")
}

// Count writes "1 row" or "2 rows".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// unwind takes a series off its tape, oldest first if the file has it either way, with its times in UTC.
func (c *Collector) unwind(name string, decimal, days cell.Reading) (Series, error) {
	tape := c.tapes[name]
	s := Series{name, make([]int64, 0, tape.count), make([]float64, 0, tape.count)}
	wall := make([]bool, 0, tape.count)
	trend := 0
	for m, n := range tape.Drain() {
		if days == cell.MonthFirst {
			m.Milli = m.Other
		}
		if decimal == cell.Comma {
			n.Value = n.Other
		}
		if len(s.Times) > 0 {
			last := s.Times[len(s.Times)-1]
			if c.KeepRows && m.Milli <= last {
				m.Milli = last + 1000
			}
			trend += cmp.Compare(m.Milli, last)
		}
		s.Times, s.Values, wall = append(s.Times, m.Milli), append(s.Values, n.Value), append(wall, m.Wall)
	}
	if trend < 0 {
		slices.Reverse(s.Times)
		slices.Reverse(s.Values)
		slices.Reverse(wall)
	}
	if c.Zone != time.UTC && !c.assumedZone && slices.Contains(wall, true) {
		c.assumedZone = true
		c.Notef("times name no zone, and were read as %s; --timezone changes that", zoneName(c.Zone))
	}
	return s, fromWallClock(s.Times, wall, c.Zone)
}

// sort orders the samples by time and keeps equal times in their order, with four spare bytes a sample.
func (s *Series) sort() {
	if slices.IsSorted(s.Times) {
		return
	}
	from := make([]uint32, len(s.Times))
	for i := range from {
		from[i] = uint32(i)
	}
	slices.SortFunc(from, func(a, b uint32) int { return cmp.Or(cmp.Compare(s.Times[a], s.Times[b]), cmp.Compare(a, b)) })
	for start := range from {
		at := start
		for next := int(from[at]); next != start; next = int(from[at]) {
			s.Times[at], s.Times[next] = s.Times[next], s.Times[at]
			s.Values[at], s.Values[next] = s.Values[next], s.Values[at]
			from[at], at = uint32(at), next
		}
		from[at] = uint32(at)
	}
}

type repeats struct {
	kept, same, different int
	example               string
}

// dropRepeats keeps the first sample of each time, as the daemon does.
func (s *Series) dropRepeats(r *repeats) {
	kept := 0
	for i, t := range s.Times {
		switch {
		case kept == 0 || t != s.Times[kept-1]:
			s.Times[kept], s.Values[kept] = t, s.Values[i]
			kept++
		case s.Values[i] == s.Values[kept-1]:
			r.same++
		default:
			if r.different++; r.different == 1 {
				r.example = fmt.Sprintf("%q at %s", s.Name, time.UnixMilli(t).UTC().Format(time.RFC3339Nano))
			}
		}
	}
	s.Times, s.Values = s.Times[:kept], s.Values[:kept]
	r.kept += kept
}

func (c *Collector) reportRepeats(r repeats) error {
	// When this many times have two values, the rows are of several series that were taken for one.
	if c.MayHideSeries && r.different >= 10 && 4*r.different >= r.kept {
		return fmt.Errorf("many times have several values, as %s; name the column that tells the series apart with --series-column", r.example)
	}
	if r.same > 0 {
		c.Notef("left out %s", Count(r.same, "repeated sample"))
	}
	if r.different > 0 {
		c.Notef("left out %s for a time that already had another value, first %s", Count(r.different, "sample"), r.example)
	}
	return nil
}

// differentiate turns a counter into its rise per second, dated at the end of each step, and counts the resets.
func (s *Series) differentiate() (resets int) {
	kept := 0
	for i := 1; i < len(s.Times); i++ {
		rate := (s.Values[i] - s.Values[i-1]) / (float64(s.Times[i]-s.Times[i-1]) / 1000)
		if rate < 0 || math.IsInf(rate, 0) {
			resets++
			continue
		}
		s.Times[kept], s.Values[kept] = s.Times[i], rate
		kept++
	}
	s.Times, s.Values = s.Times[:kept], s.Values[:kept]
	return resets
}
