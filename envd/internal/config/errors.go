package config

import (
	"context"
	"errors"
	"fmt"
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

// TryMeasures returns as errors the measures that can never be read, and as warnings those that cannot be read now.
func (c *Config) TryMeasures(ctx context.Context) (warnings, errs error) {
	now, never := &source{path: c.Path, text: c.Text}, &source{path: c.Path, text: c.Text}
	for i, m := range c.Sensors.Measures {
		if lasting, err := m.Try(ctx); lasting {
			never.add(never.line(i, "measure"), fmt.Sprintf("measure %q can never be read: %v", m.Name, err))
		} else if err != nil {
			now.add(now.line(i, "measure"), fmt.Sprintf("measure %q cannot be read: %v", m.Name, err))
		}
	}
	return now.err(), never.err()
}
