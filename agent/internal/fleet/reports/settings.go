package reports

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statefile"
)

// DefaultSilence lets a host on the hourly schedule miss one run.
const DefaultSilence = 150 * time.Minute

// ErrNoHub means that no server has run in this state folder.
var ErrNoHub = errors.New("this host is not a hub: envagent serve has never run with this state folder; run this on the hub, as its user")

// Settings are what the server leaves for the commands that read its reports.
type Settings struct {
	SilentAfter time.Duration `json:"silent_after_ns"`
	// Policy is the absolute path of the server's file.
	Policy string `json:"policy"`
}

func (s *Store) settingsFile() state.File[Settings] {
	return state.File[Settings]{Dirs: s.Dirs, Name: "reports.json", Version: 1, MaxBytes: 64 << 10}
}

// Settings returns those with which the server last started, or ErrNoHub.
func (s *Store) Settings() (Settings, error) {
	settings, err := s.settingsFile().Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = ErrNoHub
	case errors.Is(err, statefile.ErrDamaged):
		err = fmt.Errorf("%w; restart envagent serve, which writes it again", err)
	}
	return settings, err
}

// SaveSettings writes only if they have changed.
func (s *Store) SaveSettings(settings Settings) error {
	if old, err := s.Settings(); err == nil && old == settings {
		return nil
	}
	return s.settingsFile().Write(settings)
}
