package order

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

const (
	maxTimers = 1000
	// abandoned is how long overdue a timer must be to make room for another.
	abandoned = 7 * day
)

// Timers keeps each rule's Timer, by the rule's name, where only the agent's user can read it.
type Timers struct {
	Dirs statedir.Dirs
	// Warn is told of a damaged file.
	Warn func(message string)
}

func (s Timers) file() state.File[map[string]Timer] {
	return state.File[map[string]Timer]{Dirs: s.Dirs, Name: "timers.json", Version: 1, MaxBytes: 1 << 20}
}

func (s Timers) read() (map[string]Timer, error) {
	timers, err := s.file().Read()
	switch {
	case errors.Is(err, statefile.ErrDamaged):
		s.Warn(err.Error() + "; time triggers and spread= start anew")
	case !errors.Is(err, fs.ErrNotExist):
		return timers, err
	}
	return map[string]Timer{}, nil
}

// Get returns the zero Timer for a rule that has none.
func (s Timers) Get(name string) (Timer, error) {
	timers, err := s.read()
	timer := timers[name]
	timer.Covered = min(max(timer.Covered, 0), 1)
	return timer, err
}

// Path is that of the file, which is replaced whenever a timer changes.
func (s Timers) Path() string { return s.file().Path() }

// Alarms returns when each of a policy's rules wants a run, unless that is long past.
func (s Timers) Alarms(policy string, now time.Time) (map[string]time.Time, error) {
	timers, err := s.read()
	alarms := map[string]time.Time{}
	for name, timer := range timers {
		if timer.Policy == policy && now.Sub(timer.Wake) < abandoned {
			alarms[name] = timer.Wake
		}
	}
	return alarms, err
}

// Put stores one timer, and keeps those that other agents have stored meanwhile.
func (s Timers) Put(name string, timer Timer, now time.Time) error {
	unlock, err := state.Lock(s.Dirs)
	if err != nil {
		return err
	}
	defer unlock()
	timers, err := s.read()
	if err != nil {
		return err
	}
	if timers[name] = timer; len(timers) > maxTimers {
		maps.DeleteFunc(timers, func(_ string, t Timer) bool { return now.Sub(t.Due) > abandoned })
	}
	if len(timers) > maxTimers {
		return fmt.Errorf("over the limit of %d rules with at=, every= or spread=; use fewer, or remove %s to forget old ones",
			maxTimers, s.file().Path())
	}
	return s.file().Write(timers)
}
