// Package sensing holds what all sensors share: their contract, rates, calls that may hang,
// and names for instances.
package sensing

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"homeostat/internal/series"
)

// Sensor measures a group of observables. Its methods are never called concurrently.
type Sensor interface {
	// Observables lists all that the sensor can give. A name that ends in * stands for those of its instances.
	Observables() []series.Observable
	// Read measures once. An error makes all of the sensor's observables unknown.
	Read(ctx context.Context, round Round) (Report, error)
}

// Round is what every sensor is told about the sample being taken.
type Round struct {
	// Number counts samples from 1, so that sensors can share and stagger work.
	Number uint64
	Root   string
	// StateDir is where a sensor may keep a file for the next run. If it is empty, nothing is kept.
	StateDir string
	// Off are the observables that are switched off.
	Off series.Globs
	// Now is used only for differences, which are monotonic with time.Now.
	Now func() time.Time
	// Budget is how long the sample waits for its sensors.
	Budget time.Duration
}

// Path places an absolute path of the host under the root.
func (r Round) Path(elements ...string) string {
	return filepath.Join(r.Root, filepath.Join(elements...))
}

// Live reports whether the root is the running system, which can be asked by system call too.
func (r Round) Live() bool { return r.Root == "/" }

// Report is a sensor's answer. Problems concern single readings, which are then unknown.
type Report struct {
	Readings        []series.Reading
	Problems, Notes []string
	// Commands are all that run, from the one sensor that follows processes.
	Commands []Command
	// Labels end the names of services' series, from the one sensor that finds services. Its keys are as proc.UnitOf gives them.
	Labels map[string]string
	// Detail has the rest of a problem or a note. It may quote the host, and is private.
	Detail string
}

// Command is the work of all processes with the same name, user and unit.
type Command struct {
	// Unit is as proc.UnitOf gives it.
	Name, User, Unit string
	// Count and PID are as in series.Process.
	Count, PID int
	series.Usage
}

// Add appends readings.
func (r *Report) Add(readings ...series.Reading) { r.Readings = append(r.Readings, readings...) }

// Notef says what the sensor cannot see, or which of several things it measures.
func (r *Report) Notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Problemf says why a reading is unknown. Everyone can read problems and notes, so they quote no file or command.
func (r *Report) Problemf(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

// ReadError is a sensor's error in two parts. Of any other error, nothing is shown to other users.
type ReadError struct {
	// Summary is fixed wording, names and numbers, which anyone may read.
	Summary string
	// Cause may quote a file or a command.
	Cause error
}

// Failf returns a ReadError whose cause is formatted as by fmt.Errorf.
func Failf(summary, format string, args ...any) error {
	return ReadError{summary, fmt.Errorf(format, args...)}
}

func (f ReadError) Error() string { return f.Summary + ": " + f.Cause.Error() }

// Unwrap returns the cause.
func (f ReadError) Unwrap() error { return f.Cause }
