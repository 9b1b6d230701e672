// Package persist keeps the classes that SetState sets, from one run to the next.
package persist

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"homeostat/agent/internal/statefile"
	"homeostat/internal/classexpr"
	"homeostat/internal/statedir"
)

const (
	maxClasses    = 1000
	maxNameLength = 255
)

// period is when a class is set.
type period struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// holds is false too once the clock is set back by more than the period's own length, so that a class
// set under a wrong date does not last for years.
func (p period) holds(now time.Time) bool {
	return now.Before(p.Until) && p.Since.Sub(now) <= p.Until.Sub(p.Since)
}

func file(dirs statedir.Dirs) statefile.File[map[string]period] {
	return statefile.File[map[string]period]{Dirs: dirs, Name: "classes.json", Version: 1, MaxBytes: 1 << 20}
}

// ValidName says why a class cannot be kept, or returns nil.
func ValidName(name string) error {
	if name == "" || len(name) > maxNameLength || classexpr.Canonify(name) != name {
		return fmt.Errorf("%.70q is not a class name of up to %d letters, digits and _", name, maxNameLength)
	}
	return nil
}

// Names returns the classes that are set at now, sorted. It writes nothing. An error deserves a
// warning, and the run can go on without them.
func Names(dirs statedir.Dirs, now time.Time) ([]string, error) {
	classes, err := read(dirs, now)
	return slices.Sorted(maps.Keys(classes)), err
}

func read(dirs statedir.Dirs, now time.Time) (map[string]period, error) {
	stored, err := file(dirs).Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case errors.Is(err, statefile.ErrDamaged):
		err = fmt.Errorf("%w, so no persistent class is set; remove it, or let the next SetState replace it", err)
	}
	classes := map[string]period{}
	for name, p := range stored {
		if p.holds(now) && ValidName(name) == nil {
			classes[name] = p
		}
	}
	return classes, err
}

// Set keeps a class from now for the given time, whether or not it was set. A length of 0 unsets it.
// Agents that do so at once lose none of each other's classes.
func Set(dirs statedir.Dirs, name string, length time.Duration, now time.Time) error {
	if err := ValidName(name); err != nil {
		return err
	}
	unlock, err := file(dirs).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	classes, err := read(dirs, now)
	if err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	if delete(classes, name); length > 0 {
		classes[name] = period{Since: now.UTC(), Until: now.Add(length).UTC()}
	}
	if len(classes) > maxClasses {
		return fmt.Errorf("%d persistent classes are set already, which is the limit; unset some", maxClasses)
	}
	return file(dirs).Write(classes)
}
