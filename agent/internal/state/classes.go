package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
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

func classesFile(dirs statedir.Dirs) File[map[string]period] {
	return File[map[string]period]{Dirs: dirs, Name: "classes.json", Version: 1, MaxBytes: 1 << 20}
}

// ValidClass says why a class cannot be kept, or returns nil.
func ValidClass(name string) error {
	if name == "" || len(name) > maxNameLength || classexpr.Canonify(name) != name {
		return fmt.Errorf("%.70q is not a class name of up to %d letters, digits and _", name, maxNameLength)
	}
	return nil
}

// Classes returns the persistent classes, those of SetState, that are set at now, sorted. It writes nothing. An error deserves a
// warning, and the run can go on without them.
func Classes(dirs statedir.Dirs, now time.Time) ([]string, error) {
	stored, err := classesFile(dirs).Load()
	if errors.Is(err, statefile.ErrDamaged) {
		err = fmt.Errorf("%w, so no persistent class is set; remove it, or let the next SetState replace it", err)
	}
	return slices.Sorted(maps.Keys(setAt(now, stored))), err
}

func setAt(now time.Time, stored map[string]period) map[string]period {
	classes := map[string]period{}
	for name, p := range stored {
		if p.holds(now) && ValidClass(name) == nil {
			classes[name] = p
		}
	}
	return classes
}

// SetClass keeps a class from now for the given time, whether or not it was set. A length of 0 unsets it.
// Agents that do so at once lose none of each other's classes.
func SetClass(dirs statedir.Dirs, name string, length time.Duration, now time.Time) error {
	if err := ValidClass(name); err != nil {
		return err
	}
	return classesFile(dirs).Update(func(stored map[string]period) (map[string]period, error) {
		classes := setAt(now, stored)
		if delete(classes, name); length > 0 {
			classes[name] = period{Since: now.UTC(), Until: now.Add(length).UTC()}
		}
		if len(classes) > maxClasses {
			return nil, fmt.Errorf("%d persistent classes are set already, which is the limit; unset some", maxClasses)
		}
		return classes, nil
	})
}
