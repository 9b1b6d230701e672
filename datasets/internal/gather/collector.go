// Package gather collects the samples that a parser finds, in any order, and makes clean series of them.
package gather

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/datasets/internal/cell"
	"homeostat/internal/series"
)

// Limits on any file.
const (
	MaxSeries = 10_000
	// MaxSamples keeps the reading of a file within about a GiB of memory.
	MaxSamples = 30_000_000
	MaxName    = 4 << 10
	MaxLine    = 1 << 20
)

// Options are the user's choices.
type Options struct {
	Zone             *time.Location
	DateOrder        string
	Decimal          cell.Reading
	Select, Counters []string
	// KeepRows moves a time that does not rise to a second after the one before, so that every row stays in its place.
	KeepRows bool
}

// Collector holds the series of one file while it is read.
type Collector struct {
	Options
	Times cell.Times
	// MayHideSeries says that the file has a column which could tell rows of one time apart.
	MayHideSeries bool

	tapes         map[string]*Tape
	names         []string
	passed        []string // The first few names that Select left out.
	decimal, days doubt
	notes         []string
	// samples counts those on all tapes.
	samples int
	// assumedZone is true once the notes say in which zone times were read.
	assumedZone bool
	// firstScaled is the first cell that its unit changed, and scaledTo what it became.
	firstScaled place
	scaledTo    cell.Number
}

// New returns an empty collector.
func New(options Options) *Collector {
	return &Collector{Options: options, Times: cell.Times{Zone: options.Zone, Order: options.DateOrder}, tapes: map[string]*Tape{}}
}

// Notef records something that was left out or assumed.
func (c *Collector) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(c.notes) < 50 && !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// Tape returns where the named series is collected, or nil if it is not selected.
func (c *Collector) Tape(name string) (*Tape, error) {
	if tape, known := c.tapes[name]; known {
		return tape, nil
	}
	switch {
	case len(c.Select) > 0 && !matchesAny(c.Select, name):
		if len(c.passed) < namesShown && !slices.Contains(c.passed, name) {
			c.passed = append(c.passed, strings.Clone(name))
		}
		return nil, nil
	case len(name) > MaxName:
		return nil, fmt.Errorf("the name %.40q... is over the limit of %d bytes", name, MaxName)
	case len(c.names) == MaxSeries:
		return nil, fmt.Errorf("over the limit of %d series; choose some with --series", MaxSeries)
	}
	name = strings.Clone(name)
	c.names, c.tapes[name] = append(c.names, name), &Tape{}
	return c.tapes[name], nil
}

// Time reads a cell, and remembers what it shows about the file's dates.
func (c *Collector) Time(line int, text string) (cell.Moment, bool) {
	m, ok := c.Times.Parse(text)
	if ok {
		c.days.see(line, text, m.Shows, m.Milli != m.Other)
	}
	return m, ok
}

// BadTime is the error for a cell that Time could not read.
func BadTime(text string) error {
	return fmt.Errorf("cannot read %.60q as a time between 1970 and 2200; write it like 2024-03-01 10:00:00, "+
		"or give --date-order, --timezone or --time-column", text)
}

// ErrNotNumber is wrapped by Add's error for a cell that holds text.
var ErrNotNumber = errors.New("is not a number")

// Add reads a cell onto a tape. A cell that says that there is no reading adds nothing.
func (c *Collector) Add(tape *Tape, m cell.Moment, line int, text string) error {
	if text == "" {
		return nil
	}
	n, ok := cell.ParseNumber(text)
	switch {
	case !ok && cell.Missing(text):
		return nil
	case !ok:
		return fmt.Errorf("%.60q %w", text, ErrNotNumber)
	case c.Decimal != 0 && n.Shows != 0 && n.Shows != c.Decimal:
		return fmt.Errorf("%.60q does not have the decimal mark that --decimal gives", text)
	}
	c.decimal.see(line, text, n.Shows, n.Value != n.Other)
	if n.Scaled && c.firstScaled.text == "" {
		c.firstScaled, c.scaledTo = place{line, strings.Clone(text)}, n
	}
	return c.Keep(tape, m, n)
}

// ErrTooMany is returned for the sample that passes MaxSamples.
var ErrTooMany = fmt.Errorf("over the limit of %d million rows, or values where a row has several; "+
	"choose some series with --series, or split the file by time", MaxSamples/1_000_000)

// Keep puts a sample on a tape, within the limit.
func (c *Collector) Keep(tape *Tape, m cell.Moment, n cell.Number) error {
	if c.samples++; c.samples > MaxSamples {
		return ErrTooMany
	}
	tape.Add(m, n)
	return nil
}

// Discard gives back the room of a tape that is not selected.
func (c *Collector) Discard(tape *Tape) {
	c.samples -= tape.count
	*tape = Tape{}
}

// StateZone sets the zone of times that name none, by the file's own word, so that nothing is assumed.
func (c *Collector) StateZone(zone *time.Location) { c.Zone, c.assumedZone = zone, true }

// AssumePoint settles the like of 1.234 for a file that shows no decimal comma, as suits one that a program wrote.
func (c *Collector) AssumePoint() { c.decimal.assumed = cell.Point }

// Distinct numbers the repeats among names: a, a (2), a (3).
type Distinct map[string]int

// Name returns name, numbered if it has been seen.
func (d Distinct) Name(name string) string {
	if d[name]++; d[name] > 1 {
		return d.Name(fmt.Sprintf("%s (%d)", name, d[name]))
	}
	return name
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return series.MatchForeign(pattern, name) })
}
