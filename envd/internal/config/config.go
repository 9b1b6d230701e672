// Package config reads envd.toml.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"homeostat/internal/feed"
	"homeostat/internal/plaintext"
	"homeostat/internal/statedir"
	"homeostat/internal/trust"
	"homeostat/internal/units"
	"homeostat/learn"
	"homeostat/sensors"
)

const (
	systemPath = "/etc/homeostat/envd.toml"
	maxBytes   = 1 << 20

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

	learning learn.Settings
	// overrides are in the order in which they apply: the most specific last.
	overrides []override
}

type override struct {
	pattern string
	observableTable
	zone *time.Location
}

// Rules say how one observable is judged.
type Rules struct {
	Learning learn.Settings
	// LimitBelow and LimitAbove are nil for no limit.
	LimitBelow, LimitAbove *float64
	// Harmless are the sensor's harmless directions, but for one that the user asks for by name.
	Harmless feed.Directions
	Off      bool
}

// Load reads the file at path. With an empty path it looks in the usual places, where none need exist.
func Load(path string) (*Config, error) {
	if path == "" {
		if path = find(); path == "" {
			return Parse("", nil)
		}
	}
	text, err := plaintext.ReadFile(path, maxBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings: %w", err)
	}
	c, err := Parse(path, text)
	if err == nil {
		c.Exposure = exposure(path)
	}
	return c, err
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

// DefaultPath is where this user's settings are looked for. An ordinary user's daemon does not
// read the system's file, whose paths and commands are meant for the service.
func DefaultPath() string {
	dir, err := os.UserConfigDir()
	if err != nil || statedir.IsSystemUser(os.Geteuid()) {
		return systemPath
	}
	return filepath.Join(dir, "homeostat", "envd.toml")
}

func find() string {
	if _, err := os.Stat(DefaultPath()); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return DefaultPath()
}

// CheckInterval says why d cannot be the time between samples, or returns nil.
func CheckInterval(d time.Duration) error {
	if d < minInterval || d > maxInterval {
		return fmt.Errorf("%v is out of range; use 100ms to 1h", new(units.Duration(d)))
	}
	return nil
}

// RulesFor applies the settings to an observable's defaults.
func (c *Config) RulesFor(o sensors.Observable) Rules {
	r := Rules{Learning: c.learning, LimitBelow: o.LimitBelow, LimitAbove: o.LimitAbove}
	r.Learning.MinChange = o.MinChange
	for _, over := range c.overrides {
		if over.matches(o.Name) {
			over.apply(&r)
		}
	}
	r.Harmless = feed.Directions{High: o.HarmlessHigh && r.Learning.Direction != learn.High, Low: o.HarmlessLow && r.Learning.Direction != learn.Low}
	return r
}

// Unmatched returns the patterns of [observable] tables that fit none of the names.
func (c *Config) Unmatched(names []string) []string {
	var patterns []string
	for _, over := range c.overrides {
		if !over.Off && !slices.ContainsFunc(names, over.matches) {
			patterns = append(patterns, over.pattern)
		}
	}
	return patterns
}

func (o override) matches(name string) bool {
	ok, _ := path.Match(o.pattern, name) // Parse has refused malformed patterns.
	return ok
}

func (o override) apply(r *Rules) {
	r.Off = r.Off || o.Off
	r.LimitBelow, r.LimitAbove = cmp.Or(o.LimitBelow, r.LimitBelow), cmp.Or(o.LimitAbove, r.LimitAbove)
	r.Learning.Zone = cmp.Or(o.zone, r.Learning.Zone)
	r.Learning.MinChange = *cmp.Or(o.MinChange, &r.Learning.MinChange)
	r.Learning.Sensitivity = *cmp.Or(o.Sensitivity, &r.Learning.Sensitivity)
	if o.Direction != "" {
		r.Learning.Direction = directions[o.Direction]
	}
}
