package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors"
)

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
	s.check(series.CheckGlob(pattern), key, pattern)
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
	if severity := evidence.Severity(table.LimitSeverity); severity != "" && severity != evidence.Critical && severity != evidence.Warning {
		s.check(fmt.Errorf(`%q is not "critical" or "warning"`, severity), key, pattern, "limit_severity")
	}
	limitFor, err := units.ParseDuration(cmp.Or(table.LimitFor, "0s"))
	s.check(err, key, pattern, "limit_for")
	return override{strings.ToLower(pattern), table, s.zone(table.Timezone, key, pattern), limitFor}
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
	for i, scrape := range all.Scrapes {
		if err := (sensors.Settings{Scrapes: []sensors.Scrape{scrape}}).Validate(); err != nil {
			s.add(s.line(i, "scrape"), err.Error())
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
