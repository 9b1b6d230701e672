package state

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
	"homeostat/internal/text/plaintext"
)

// Pause is a time in which the agent changes nothing.
type Pause struct {
	Since time.Time `json:"since,omitzero"`
	// Until is zero if the record is damaged. Such a pause lasts until it is ended or replaced.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason"`
	// By is the user who asked for it.
	By string `json:"by,omitempty"`
}

// String is one line, safe for a terminal.
func (p Pause) String() string {
	text := "paused"
	if !p.Until.IsZero() {
		text += " until " + p.Until.Local().Format("2006-01-02 15:04:05 MST")
	}
	if p.By != "" {
		text += " by " + p.By
	}
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return plaintext.Safe(text)
}

func pauseFile(dirs statedir.Dirs) File[Pause] {
	return File[Pause]{Dirs: dirs, Name: "pause.json", Version: 1, MaxBytes: 64 << 10}
}

// CurrentPause returns the pause in force, if any, and writes nothing. A damaged record counts as a
// pause, since somebody wanted the host left alone.
func CurrentPause(dirs statedir.Dirs, now time.Time) (p Pause, paused bool, err error) {
	p, err = pauseFile(dirs).Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Pause{}, false, nil
	case errors.Is(err, statefile.ErrDamaged), err == nil && p.Until.IsZero():
		return Pause{Reason: fmt.Sprintf("%s is damaged; end the pause with `envagent pause --resume`", pauseFile(dirs).Path())}, true, nil
	case err != nil:
		return Pause{}, false, fmt.Errorf("cannot tell whether the agent is paused: %w", err)
	case !now.Before(p.Until):
		return Pause{}, false, nil
	}
	return p, true, nil
}

// BeginPause records a pause, in place of any other.
func BeginPause(dirs statedir.Dirs, p Pause) error { return pauseFile(dirs).Write(p) }

// EndPause lifts the pause, if there is one.
func EndPause(dirs statedir.Dirs) error { return pauseFile(dirs).Remove() }
