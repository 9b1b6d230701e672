package config

import (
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
