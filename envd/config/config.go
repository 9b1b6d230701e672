// Package config reads envd.toml.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/trust"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/text/suggest"
	"homeostat/internal/units"
	"homeostat/learn"
	"homeostat/sensors"
)

const (
	systemPath = "/etc/homeostat/envd.toml"
	maxBytes   = 1 << 20

	// MaxSeries is the most observables that a daemon keeps.
	MaxSeries = 4096

	minInterval = 100 * time.Millisecond
	maxInterval = time.Hour
)

// Config is the daemon's settings, checked and with defaults filled in.
type Config struct {
	// Path is the file that was read, or empty if there was none.
	Path string
	// Text is what the file held, from which another process can parse the same settings.
	Text []byte
	// Exposure says who else could put a command in the file, or is nil.
	Exposure  error
	Interval  time.Duration
	Retention time.Duration
	// EnvData is where to write CFEngine 3's env_data, or empty.
	EnvData string
	// Listen is the address of the page and /metrics, or ListenOff.
	Listen  string
	Sensors sensors.Settings
	Alerts  Alerts

	flags    Flags
	learning learn.Settings
	// overrides are in the order in which they apply: the most specific last.
	overrides []override
}

type override struct {
	pattern string
	observableTable
	zone     *time.Location
	limitFor time.Duration
}

// Flags are what a command line says of the settings. They outlast a reload.
type Flags struct {
	// Path is the file to read. If it is empty, the usual places are tried, where none need exist.
	Path string
	// Interval and Listen, unless zero, override the file's.
	Interval time.Duration
	Listen   string
}

// Load reads the settings.
func Load(flags Flags) (*Config, error) {
	path := cmp.Or(flags.Path, find())
	var text []byte
	if path != "" {
		var err error
		if text, err = plaintext.ReadFile(path, maxBytes); err != nil {
			return nil, fmt.Errorf("cannot read the settings: %w", err)
		}
	}
	c, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	c.Exposure = exposure(path)
	return c, c.Override(flags)
}

// Default returns the settings of a host with no file.
func Default() *Config {
	c, _ := Parse("", nil) // No text has no mistake.
	return c
}

// Override applies the flags.
func (c *Config) Override(flags Flags) error {
	c.flags, c.Interval, c.Listen = flags, cmp.Or(flags.Interval, c.Interval), cmp.Or(flags.Listen, c.Listen)
	if err := checkInterval(c.Interval); err != nil {
		return fmt.Errorf("--interval: %w", err)
	}
	if err := checkListen(c.Listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	return nil
}

// Reload reads the settings again, with the same flags.
func (c *Config) Reload() (*Config, error) { return Load(c.flags) }

// File returns the file that was read, or else where one would be looked for.
func (c *Config) File() string { return cmp.Or(c.Path, defaultPath()) }

// Pipeline returns how to judge.
func (c *Config) Pipeline() pipeline.Settings {
	return pipeline.Settings{Rules: c.RulesFor, Host: c.Alerts.Host, Incidents: c.Alerts.Incidents, MaxSeries: MaxSeries}
}

// exposure is only a warning, since a daemon that refused to start would leave the host unwatched.
func exposure(path string) error {
	info, statErr := os.Stat(path)
	path, err := filepath.Abs(path)
	if err != nil || statErr != nil || !info.Mode().IsRegular() {
		return nil // A pipe has only its maker for a writer.
	}
	return trust.Check(path)
}

// defaultPath is where this user's settings are looked for. An ordinary user's daemon does not
// read the system's file, whose paths and commands are meant for the service.
func defaultPath() string {
	dir, err := os.UserConfigDir()
	if err != nil || statedir.IsSystemUser(os.Geteuid()) {
		return systemPath
	}
	return filepath.Join(dir, "homeostat", "envd.toml")
}

func find() string {
	if _, err := os.Stat(defaultPath()); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return defaultPath()
}

// checkInterval says why d cannot be the time between samples, or returns nil.
func checkInterval(d time.Duration) error {
	if d < minInterval || d > maxInterval {
		return fmt.Errorf("%v is out of range; use 100ms to 1h", new(units.Duration(d)))
	}
	return nil
}

// RulesFor applies the settings to an observable's defaults.
func (c *Config) RulesFor(o series.Observable) pipeline.Rules {
	r := pipeline.Rules{Learning: c.learning, LimitBelow: o.LimitBelow, LimitAbove: o.LimitAbove}
	r.Learning.MinChange = o.MinChange
	for _, over := range c.overrides {
		if over.matches(o.Name) {
			over.apply(&r)
		}
	}
	r.Harmless = series.Directions{High: o.Harmless.High && r.Learning.Direction != learn.High, Low: o.Harmless.Low && r.Learning.Direction != learn.Low}
	return r
}

// Runbook returns the text or link that the settings give for an observable, or nothing.
func (c *Config) Runbook(name string) (runbook string) {
	for _, over := range c.overrides {
		if over.matches(name) {
			runbook = cmp.Or(over.Runbook, runbook)
		}
	}
	return strings.TrimSpace(runbook)
}

// Unmatched points out a misspelt observable in the settings, which only a running daemon can know.
// It returns nothing if there is none, and asks for the host's names only if it needs them.
func (c *Config) Unmatched(observables func() []string) string {
	names := sync.OnceValue(observables)
	missing := func(pattern string) bool { return !slices.ContainsFunc(names(), series.Globs{pattern}.Has) }
	for _, over := range c.overrides {
		if !over.Off && missing(over.pattern) {
			return fmt.Sprintf("[observable.%q] matches nothing on this host; the nearest name is %s", over.pattern, suggest.Nearest(over.pattern, names()))
		}
	}
	for _, window := range c.Alerts.Windows {
		if i := slices.IndexFunc(window.Observables, missing); i >= 0 {
			pattern := window.Observables[i]
			return fmt.Sprintf("%q in [[maintenance]] matches nothing on this host; the nearest name is %s", pattern, suggest.Nearest(pattern, names()))
		}
	}
	return ""
}

func (o override) matches(name string) bool { return series.Matches(o.pattern, name) }

func (o override) apply(r *pipeline.Rules) {
	r.Off = r.Off || o.Off
	r.LimitBelow, r.LimitAbove = cmp.Or(o.LimitBelow, r.LimitBelow), cmp.Or(o.LimitAbove, r.LimitAbove)
	r.Learning.Zone = cmp.Or(o.zone, r.Learning.Zone)
	r.Learning.MinChange = *cmp.Or(o.MinChange, &r.Learning.MinChange)
	r.Learning.Sensitivity = *cmp.Or(o.Sensitivity, &r.Learning.Sensitivity)
	if o.LimitFor != "" {
		r.LimitFor = o.limitFor
	}
	if o.LimitSeverity != "" {
		r.MinorLimit = o.LimitSeverity == string(evidence.Warning)
	}
	if o.Direction != "" {
		r.Learning.Direction = directions[o.Direction]
	}
}

const (
	// DefaultListen keeps the page and /metrics on this host.
	DefaultListen = "127.0.0.1:7309"
	// ListenOff serves neither.
	ListenOff = "off"
)

// checkListen says why the page cannot listen on an address, or returns nil. Port 0 is any free one.
func checkListen(address string) error {
	if address == ListenOff {
		return nil
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf(`%q is not an address with a port; use one such as %q, ":7309" for every interface, or %q`, address, DefaultListen, ListenOff)
	}
	return nil
}
