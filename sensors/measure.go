package sensors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/sensors/internal/measure"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

const (
	defaultTimeout = 10 * time.Second
	maxTimeout     = 10 * time.Minute
)

// Measure is one of the user's own observables. It has exactly one of Command, File, Log, Process, HTTP and TCP.
type Measure struct {
	Name        string `toml:"name"`
	Description string `toml:"description"`
	// Command is run by /bin/sh and prints a number.
	Command string `toml:"command"`
	// File holds a number.
	File string `toml:"file"`
	// Log is followed for its growth in bytes a second, or with Match its matching lines a second.
	Log string `toml:"log"`
	// Process is the name of a program whose processes are counted.
	Process string `toml:"process"`
	// HTTP is a URL and TCP a host and port. Each is probed for whether it answers, and in how many seconds.
	HTTP string `toml:"http"`
	TCP  string `toml:"tcp"`
	// Match is a regular expression. It selects lines of a Log, and must fit the page of HTTP; with Command or File,
	// its first group, or else the whole match, is the number.
	Match string `toml:"match"`
	Unit  string `toml:"unit"`
	// Timeout is a duration such as "5s".
	Timeout   string   `toml:"timeout"`
	MinChange *float64 `toml:"min_change"`
	// Counter says that the number only rises, and that its rise per second is wanted.
	Counter bool `toml:"counter"`
}

// plan checks the measure and builds its sensor.
func (m Measure) plan(processes *procs.Table) (plan, []error) {
	match, matchErr := m.match()
	timeout, timeoutErr := parseTimeout(m.Timeout)
	sensor, problems := m.sensor(match, processes)
	problems = slices.DeleteFunc(slices.Concat([]error{feed.ValidName(m.Name), matchErr, timeoutErr}, problems),
		func(err error) bool { return err == nil })
	m.MinChange = nil // its address means nothing, and its value is in the observable
	return plan{
		name: "measure " + m.Name, definition: fmt.Sprintf("%#v %v", m, sensor.Observables()[0].MinChange), timeout: timeout,
		measure: m.Name, external: m.Command != "" || m.isProbe(), sensor: sensor,
	}, problems
}

func (m Measure) isProbe() bool { return m.HTTP+m.TCP != "" }

// sources lists those that are given.
func (m Measure) sources() []string {
	return slices.DeleteFunc([]string{strings.TrimSpace(m.Command), m.File, m.Log, m.Process, m.HTTP, m.TCP}, func(s string) bool { return s == "" })
}

// sensor builds one even if there are problems, some of which may be nil.
func (m Measure) sensor(match *regexp.Regexp, processes *procs.Table) (sensing.Sensor, []error) {
	if m.isProbe() && len(m.sources()) == 1 {
		attempt, err := m.attempt(match)
		seconds := series.Observable{Description: "Time that the server took to answer", Unit: units.Seconds, MinChange: 0.1, Harmless: series.Directions{Low: true}}
		problems := []error{err, m.adjust(&seconds)}
		if len(measure.Up(m.Name).Name) > feed.MaxNameLength {
			problems = append(problems, errors.New("the name leaves no room for _up; shorten it"))
		}
		return measure.Probe{Seconds: seconds, Attempt: attempt}, problems
	}
	source, observable, err := m.source(match, processes)
	problems := []error{err, m.adjust(&observable)}
	return &measure.Sensor{Observable: observable, Source: source, Counter: m.Counter || m.Log != ""}, problems
}

// attempt returns what a probe times.
func (m Measure) attempt(match *regexp.Regexp) (func(context.Context) error, error) {
	switch {
	case m.Counter || m.Unit != "" && m.Unit != string(units.Seconds):
		return nil, errors.New("http and tcp measure seconds; remove counter and unit")
	case m.TCP != "" && m.Match != "":
		return nil, errors.New("match does not go with tcp, which reads nothing; remove it")
	case m.TCP != "":
		return measure.Connect(m.TCP)
	}
	endpoint, err := measure.NewEndpoint(m.HTTP)
	if err != nil {
		return nil, fmt.Errorf("http %w", err)
	}
	return endpoint.Fetch(match), nil
}

// source returns where the number comes from, and the observable with the defaults of that kind.
func (m Measure) source(match *regexp.Regexp, processes *procs.Table) (measure.Source, series.Observable, error) {
	given := m.sources()
	switch {
	case len(given) != 1:
		return nil, series.Observable{}, fmt.Errorf("has %d of command, file, log, process, http and tcp; give exactly one", len(given))
	case m.File+m.Log != "" && !filepath.IsAbs(given[0]):
		return nil, series.Observable{}, fmt.Errorf("path %q is relative; start it with /", given[0])
	case m.Counter && m.Log+m.Process != "":
		return nil, series.Observable{}, errors.New("counter goes only with command or file; remove it")
	case m.Process != "" && m.Match != "":
		return nil, series.Observable{}, errors.New("match does not go with process, which is an exact name; remove it")
	case strings.HasPrefix(m.Process, "/"):
		return nil, series.Observable{}, fmt.Errorf("process is a name, not a path; write %q", filepath.Base(m.Process))
	case m.Process != "":
		// Half a process, so that the loss of a lone one matters even if the average is a little under 1.
		return measure.Process{Name: m.Process, Table: processes},
			series.Observable{Description: "Processes named " + m.Process, Unit: units.Count, MinChange: 0.5}, nil
	case m.Log != "" && m.Match != "":
		return &measure.Log{Path: m.Log, Match: match},
			series.Observable{Description: "Matching lines in " + m.Log, Unit: units.PerSecond, MinChange: 0.1}, nil
	case m.Log != "":
		return &measure.Log{Path: m.Log},
			series.Observable{Description: "Growth of " + m.Log, Unit: units.BytesPerSecond, MinChange: 1024}, nil
	case m.File != "":
		return measure.File{Path: m.File, Match: match}, series.Observable{Description: "Number in " + m.File}, nil
	}
	// The command line stays out of the description, which others may read: it could hold a password.
	return measure.Command{Line: m.Command, Match: match}, series.Observable{Description: "Output of a command"}, nil
}

// unitMinChange is the default minimum change of a command or file in each unit.
var unitMinChange = map[units.Unit]float64{
	units.Number: 0, units.Count: 5, units.Percent: 5, units.Bytes: 1 << 20, units.BytesPerSecond: 1024,
	units.PerSecond: 0.1, units.Seconds: 0.1, units.Celsius: 5,
}

// adjust applies the user's choices to the defaults.
func (m Measure) adjust(o *series.Observable) error {
	o.Name, o.Description = m.Name, plaintext.Safe(cmp.Or(m.Description, o.Description))
	unit := units.Unit(m.Unit)
	if _, ok := unitMinChange[unit]; !ok {
		return fmt.Errorf("unit %q is unknown; use count, percent, bytes, bytes/s, 1/s, seconds or celsius, or leave it out", m.Unit)
	}
	switch {
	case m.Log+m.Process != "" || m.isProbe():
		o.Unit = cmp.Or(unit, o.Unit)
	case m.Counter && (unit == units.Bytes || unit == units.BytesPerSecond):
		o.Unit, o.MinChange = units.BytesPerSecond, unitMinChange[units.BytesPerSecond]
	case m.Counter:
		o.Unit, o.MinChange = units.PerSecond, unitMinChange[units.PerSecond]
	default:
		o.Unit, o.MinChange = unit, unitMinChange[unit]
	}
	if m.MinChange != nil {
		if o.MinChange = *m.MinChange; o.MinChange < 0 || math.IsNaN(o.MinChange) || math.IsInf(o.MinChange, 0) {
			return fmt.Errorf("min_change is %v; give a number from 0 up", o.MinChange)
		}
	}
	return nil
}

func (m Measure) match() (*regexp.Regexp, error) {
	if m.Match == "" {
		return nil, nil
	}
	if _, err := regexp.Compile(m.Match); err != nil {
		return nil, fmt.Errorf("match: %w; write a regular expression in RE2 syntax", err)
	}
	return regexp.Compile("(?m)" + m.Match) // ^ and $ are the ends of a line
}

func parseTimeout(text string) (time.Duration, error) {
	if text == "" {
		return defaultTimeout, nil
	}
	timeout, err := units.ParseDuration(text)
	if err != nil || timeout <= 0 || timeout > maxTimeout {
		return 0, fmt.Errorf(`timeout %q is not a duration above zero and up to 10m; write it like "5s"`, text)
	}
	return timeout, nil
}

// Try says why the measure cannot be read now, or returns nil. It runs no command, since the caller
// may be root where the daemon is not. never is true if only other settings can mend it.
func (m Measure) Try(ctx context.Context, off series.Globs) (never bool, err error) {
	if m.isProbe() {
		p, _ := m.plan(nil) // The settings have been checked.
		return false, p.try(ctx, off)
	}
	match, _ := m.match() // The settings have been checked.
	if m.Log == "" && match != nil && !measure.CanMatchNumber(m.Match) {
		return true, errors.New(`match can find no digits; put the number in its first group, as in 'depth: (\d+)'`)
	}
	switch source, _, _ := m.source(match, nil); source := source.(type) {
	case measure.Command:
		return source.Check(ctx)
	case measure.File:
		_, err = source.Number(ctx, sensing.Round{}, nil)
	case *measure.Log:
		_, err = source.Number(ctx, sensing.Round{}, nil)
		err = errors.Join(err, source.Close())
	}
	return errors.Is(err, measure.ErrNotAFile), err
}
