package config

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
)

// SettingsError is one thing that is wrong in a settings file.
type SettingsError struct {
	File string `json:"file,omitempty"`
	// Line counts from 1, and is 0 if unknown.
	Line    int    `json:"line"`
	Problem string `json:"problem"`
}

func (m SettingsError) Error() string {
	if m.File == "" {
		return m.Problem
	}
	if m.Line == 0 {
		return m.File + ": " + m.Problem
	}
	return fmt.Sprintf("%s:%d: %s", m.File, m.Line, m.Problem)
}

// SettingsErrors lists the errors that err joins. Those that are not about a place in the file have only a Problem.
func SettingsErrors(err error) []SettingsError {
	found := []SettingsError{}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			found = append(found, SettingsErrors(part)...)
		}
	} else if mistake, ok := errors.AsType[SettingsError](err); ok {
		found = append(found, mistake)
	} else if err != nil {
		found = append(found, SettingsError{Problem: err.Error()})
	}
	return found
}

// Check tries the files, programs and servers that the settings name, as this user. Warnings are for what the
// daemon can start with, and what may come right by itself.
func (c *Config) Check(ctx context.Context) (warnings, errs error) {
	warnings, errs = c.tryMeasures(ctx)
	if c.Exposure != nil {
		warnings = errors.Join(fmt.Errorf("settings can run commands, and %w", c.Exposure), warnings)
	}
	for place, table := range c.Alerts.Destinations.Tables {
		if err := table.CheckFiles(); err != nil && strings.HasPrefix(err.Error(), place.Name+".") {
			errs = errors.Join(errs, err)
		} else if err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s.%w", place.Name, err))
		}
	}
	return warnings, errs
}

// tryMeasures returns as errors the measures that can never be read, and as warnings those and the scrapes that cannot be read now.
func (c *Config) tryMeasures(ctx context.Context) (warnings, errs error) {
	now, never := &source{path: c.Path, text: c.Text}, &source{path: c.Path, text: c.Text}
	var tries errgroup.Group // Several servers may each take until their timeout.
	tries.SetLimit(16)
	measures, scrapes := make([]error, len(c.Sensors.Measures)), make([]error, len(c.Sensors.Scrapes))
	lasting := make([]bool, len(measures))
	for i, m := range c.Sensors.Measures {
		tries.Go(func() error { lasting[i], measures[i] = m.Try(ctx, c.Sensors.Off); return nil })
	}
	for i, s := range c.Sensors.Scrapes {
		tries.Go(func() error { scrapes[i] = s.Try(ctx, c.Sensors.Off); return nil })
	}
	_ = tries.Wait() // Each has kept its own error.
	for i, m := range c.Sensors.Measures {
		if lasting[i] {
			never.add(never.line(i, "measure"), fmt.Sprintf("measure %q can never be read: %v", m.Name, measures[i]))
		} else if measures[i] != nil {
			now.add(now.line(i, "measure"), fmt.Sprintf("measure %q cannot be read: %v", m.Name, measures[i]))
		}
	}
	for i, s := range c.Sensors.Scrapes {
		if scrapes[i] != nil {
			now.add(now.line(i, "scrape"), fmt.Sprintf("scrape %q cannot be read: %v", s.Name, scrapes[i]))
		}
	}
	return now.err(), never.err()
}
