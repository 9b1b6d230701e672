package order

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// Timer is what a rule with a Timing remembers between runs.
type Timer struct {
	// Base is the moment to which a trigger's offset was added, or at which a spread's round began.
	Base time.Time `json:"base"`
	// Due is when the trigger fires, or the round ends.
	Due time.Time `json:"due"`
	// Salt decides which files fall into which piece of a round, and Covered is the share of them that is done.
	Salt    uint64  `json:"salt,omitempty"`
	Covered float64 `json:"covered,omitempty"`
	// Policy identifies the policy whose scheduler is to start a run at Wake. That is Due, or the
	// end of the rule's IfElapsed if that is later. A spread has neither.
	Policy string    `json:"policy,omitempty"`
	Wake   time.Time `json:"wake,omitzero"`
}

// Piece is a share of a rule's files: those whose hash, as a fraction, is at least from, and less than to.
type Piece struct {
	salt     uint64
	from, to float64
}

// Share is from 0, for a rule that is not due, to 1.
func (p Piece) Share() float64 { return p.to - p.from }

// IsLast reports whether the piece ends its round.
func (p Piece) IsLast() bool { return p.to == 1 }

// Holds reports whether a file belongs to the piece.
func (p Piece) Holds(path string) bool {
	sum := mix(p.salt, path)
	lot := float64(binary.LittleEndian.Uint64(sum[:])>>11) / (1 << 53)
	return p.from <= lot && lot < p.to
}

// Spreads reports whether the rule works in pieces.
func (t Timing) Spreads() bool { return t.spread > 0 }

// Current returns the timer to go by: the old one, unless that is zero or the clock has been set back.
func (t Timing) Current(old Timer, now time.Time, random *rand.Rand) Timer {
	horizon := now.Add(t.spread + t.every + t.jitter + 2*t.cycle) // A day may have 25 hours.
	switch {
	case !old.Due.IsZero() && !old.Due.After(horizon):
		return old
	case t.Spreads():
		// With a head start, the first run has a piece too.
		return t.round(now.Add(-t.spread/20), random)
	case t.every > 0:
		return t.offset(now, now, random)
	}
	return t.offset(t.nextAt(now.Add(-t.jitter-1)), now, random)
}

// Piece returns what is due now. For a trigger, that is all or nothing.
func (t Timing) Piece(timer Timer, now time.Time) Piece {
	switch {
	case !t.Spreads() && now.Before(timer.Due):
		return Piece{}
	case !t.Spreads(), now.Sub(timer.Due) >= t.spread: // A whole round was missed.
		return Piece{to: 1}
	}
	elapsed := float64(now.Sub(timer.Base)) / float64(t.spread)
	return Piece{timer.Salt, timer.Covered, max(timer.Covered, min(elapsed, 1))}
}

// Advance returns the timer that follows, once the piece that was due now has been seen to.
func (t Timing) Advance(timer Timer, now time.Time, random *rand.Rand) Timer {
	switch {
	case t.Spreads():
		if timer.Covered = t.Piece(timer, now).to; timer.Covered < 1 {
			return timer
		}
		return t.round(now, random)
	case t.every >= 10*time.Minute:
		// An hourly agent that starts a second earlier than last time must not miss every=1h.
		now = now.Truncate(time.Minute)
		fallthrough
	case t.every > 0:
		return t.offset(now.Add(t.every), now, random)
	}
	return t.offset(t.nextAt(later(timer.Base, now.Add(-t.jitter))), now, random)
}

// Alarm returns the timer with a call for a policy's scheduler, no sooner than earliest.
func (t Timing) Alarm(timer Timer, policy string, earliest time.Time) Timer {
	if !t.Spreads() {
		timer.Policy, timer.Wake = policy, later(timer.Due, earliest)
	}
	return timer
}

func (t Timing) round(start time.Time, random *rand.Rand) Timer {
	return Timer{Base: start, Due: start.Add(t.spread), Salt: random.Uint64()}
}

// offset draws a moment evenly from what is left of the jitter after base.
func (t Timing) offset(base, now time.Time, random *rand.Rand) Timer {
	from := later(base, now)
	left := max(base.Add(t.jitter).Sub(from), 1)
	return Timer{Base: base, Due: from.Add(time.Duration(random.Int64N(int64(left))))}
}

// nextAt returns the first moment after another at which the local clock reads at=.
func (t Timing) nextAt(moment time.Time) time.Time {
	moment = moment.Local()
	if t.cycle == time.Hour {
		past := time.Duration(moment.Minute()) * time.Minute
		strike := moment.Truncate(time.Minute).Add(t.at - past)
		if !strike.After(moment) {
			strike = strike.Add(time.Hour)
		}
		return strike
	}
	year, month, date := moment.Date()
	for ; ; date++ {
		if strike := time.Date(year, month, date, 0, int(t.at/time.Minute), 0, 0, time.Local); strike.After(moment) {
			return strike
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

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
