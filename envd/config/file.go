package config

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"

	"homeostat/envd/internal/alert/notify"
	"homeostat/internal/series"
	"homeostat/learn"
	"homeostat/sensors"
)

const (
	day              = 24 * time.Hour
	defaultInterval  = time.Minute
	defaultRetention = 70 * day
)

// file is envd.toml as it is written.
type file struct {
	Interval    string                     `toml:"interval"`
	Retention   string                     `toml:"retention"`
	Timezone    string                     `toml:"timezone"`
	Holidays    []toml.LocalDate           `toml:"holidays"`
	Sensitivity *float64                   `toml:"sensitivity"`
	Memory      string                     `toml:"memory"`
	EnvData     string                     `toml:"cfengine3_env_data"`
	Listen      string                     `toml:"listen"`
	Ports       map[string]int64           `toml:"ports"`
	Packets     sensors.Packets            `toml:"packets"`
	Measures    []sensors.Measure          `toml:"measure"`
	Scrapes     []sensors.Scrape           `toml:"scrape"`
	Observables map[string]observableTable `toml:"observable"`

	notify.Settings
	Alerts      alertsTable        `toml:"alerts"`
	Maintenance []maintenanceTable `toml:"maintenance"`
}

type observableTable struct {
	MinChange     *float64 `toml:"min_change"`
	Direction     string   `toml:"direction"`
	Sensitivity   *float64 `toml:"sensitivity"`
	Timezone      string   `toml:"timezone"`
	Off           bool     `toml:"off"`
	LimitBelow    *float64 `toml:"limit_below"`
	LimitAbove    *float64 `toml:"limit_above"`
	Runbook       string   `toml:"runbook"`
	LimitFor      string   `toml:"limit_for"`
	LimitSeverity string   `toml:"limit_severity"`
}

var directions = map[string]learn.Direction{"both": 0, "high": learn.High, "low": learn.Low}

// Parse reads settings from text, and reports every problem with its line.
func Parse(path string, text []byte) (*Config, error) {
	src := &source{path: path, text: text}
	var f file
	if !src.decode(&f) {
		return nil, src.err()
	}
	c := &Config{
		Path:      path,
		Text:      text,
		Interval:  src.duration("interval", f.Interval, defaultInterval, 0),
		Retention: src.duration("retention", f.Retention, defaultRetention, day),
		EnvData:   f.EnvData,
		Listen:    cmp.Or(f.Listen, DefaultListen),
		Sensors:   sensors.Settings{Ports: src.ports(f.Ports), Measures: f.Measures, Scrapes: f.Scrapes, Packets: f.Packets},
		learning: learn.Settings{
			Sensitivity: src.sensitivity(f.Sensitivity),
			Memory:      src.duration("memory", f.Memory, 0, day),
			Zone:        cmp.Or(src.zone(f.Timezone), time.Local),
		},
	}
	c.Alerts = src.alerts(&f, c.learning.Zone)
	src.check(checkInterval(c.Interval), "interval")
	src.check(checkListen(c.Listen), "listen")
	if f.EnvData != "" && !filepath.IsAbs(f.EnvData) {
		src.check(errors.New("give an absolute path, such as /var/lib/cfengine3/state/env_data"), "cfengine3_env_data")
	}
	for _, date := range f.Holidays {
		c.learning.Holidays = append(c.learning.Holidays, learn.Date{Year: date.Year, Month: time.Month(date.Month), Day: date.Day})
	}
	for _, pattern := range slices.SortedFunc(maps.Keys(f.Observables), bySpecificity) {
		over := src.override(pattern, f.Observables[pattern])
		if c.overrides = append(c.overrides, over); over.Off {
			c.Sensors.Off = append(c.Sensors.Off, over.pattern)
		}
	}
	src.checkSensors(c.Sensors)
	if err := src.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// bySpecificity puts short globs first, then longer ones, then plain names.
func bySpecificity(a, b string) int {
	rank := func(pattern string) int {
		if series.IsGlob(pattern) {
			return len(pattern)
		}
		return math.MaxInt
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}
