package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"homeostat/envd/internal/notify"
	"homeostat/internal/mail"
	"homeostat/internal/units"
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
	Observables map[string]observableTable `toml:"observable"`

	Mail         mail.Settings      `toml:"mail"`
	Webhook      notify.Endpoint    `toml:"webhook"`
	Alertmanager notify.Endpoint    `toml:"alertmanager"`
	Alerts       alertsTable        `toml:"alerts"`
	Maintenance  []maintenanceTable `toml:"maintenance"`
}

type observableTable struct {
	MinChange   *float64 `toml:"min_change"`
	Direction   string   `toml:"direction"`
	Sensitivity *float64 `toml:"sensitivity"`
	Timezone    string   `toml:"timezone"`
	Off         bool     `toml:"off"`
	LimitBelow  *float64 `toml:"limit_below"`
	LimitAbove  *float64 `toml:"limit_above"`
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
		Sensors:   sensors.Settings{Ports: src.ports(f.Ports), Measures: f.Measures, Packets: f.Packets},
		learning: learn.Settings{
			Sensitivity: src.sensitivity(f.Sensitivity),
			Memory:      src.duration("memory", f.Memory, 0, day),
			Zone:        cmp.Or(src.zone(f.Timezone), time.Local),
		},
	}
	c.Alerts = src.alerts(&f, c.learning.Zone)
	src.check(CheckInterval(c.Interval), "interval")
	src.check(CheckListen(c.Listen), "listen")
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
		if strings.ContainsAny(pattern, "*?[") {
			return len(pattern)
		}
		return math.MaxInt
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

func (s *source) duration(key, text string, fallback, least time.Duration) time.Duration {
	if text == "" {
		return fallback
	}
	d, err := units.ParseDuration(text)
	if err == nil && d < least {
		err = fmt.Errorf("%q is too short; use %s or more", text, units.FormatDuration(least))
	}
	if s.check(err, strings.Split(key, ".")...); err != nil {
		return fallback
	}
	return d
}

func (s *source) sensitivity(value *float64, table ...string) float64 {
	if value == nil {
		return 1
	}
	if !(*value >= 0.1 && *value <= 10) {
		s.check(fmt.Errorf("%v is out of range; use 0.1 to 10, where 1 is the default", *value), append(table, "sensitivity")...)
	}
	return *value
}

func (s *source) zone(name string, table ...string) *time.Location {
	if name == "" {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		s.check(fmt.Errorf(`unknown zone %q; use a name such as "Europe/Berlin", "UTC" or "Local"`, name), append(table, "timezone")...)
	}
	return zone
}

func (s *source) ports(written map[string]int64) map[string]uint16 {
	ports := map[string]uint16{}
	for name, port := range written {
		if port < 1 || port > math.MaxUint16 {
			s.check(fmt.Errorf("%d is not a port; use 1 to 65535", port), "ports", name)
			continue
		}
		ports[name] = uint16(port)
	}
	return ports
}

func (s *source) override(pattern string, table observableTable) override {
	const key = "observable"
	if _, err := path.Match(pattern, ""); err != nil {
		s.check(errors.New(`not a name or a glob such as "diskfree*"`), key, pattern)
	}
	if _, ok := directions[table.Direction]; !ok && table.Direction != "" {
		s.check(fmt.Errorf(`%q is not "high", "low" or "both"`, table.Direction), key, pattern, "direction")
	}
	if table.MinChange != nil && !(*table.MinChange >= 0) {
		s.check(errors.New("use zero or more"), key, pattern, "min_change")
	}
	below, above := *cmp.Or(table.LimitBelow, new(math.Inf(-1))), *cmp.Or(table.LimitAbove, new(math.Inf(1)))
	if !(below <= above) {
		s.check(errors.New("limit_below and limit_above leave no value between them"), key, pattern)
	}
	s.sensitivity(table.Sensitivity, key, pattern)
	return override{strings.ToLower(pattern), table, s.zone(table.Timezone, key, pattern)}
}

// checkSensors tries each port and measure alone, to find its line, and then all together for clashes.
func (s *source) checkSensors(all sensors.Settings) {
	for name, port := range all.Ports {
		s.check(sensors.Settings{Ports: map[string]uint16{name: port}}.Validate(), "ports", name)
	}
	for i, measure := range all.Measures {
		if err := (sensors.Settings{Measures: []sensors.Measure{measure}}).Validate(); err != nil {
			s.add(s.line(i, "measure"), err.Error())
		}
	}
	for key, part := range map[string]sensors.Packets{"cpu_percent": {CPUPercent: all.Packets.CPUPercent}, "interfaces": {Interfaces: all.Packets.Interfaces}} {
		if err := (sensors.Settings{Packets: part}).Validate(); err != nil {
			s.add(s.line(0, "packets", key), err.Error())
		}
	}
	if len(s.problems) == 0 {
		s.check(all.Validate())
	}
}
