package revision

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statefile"
)

// The names of the settings in the control section of cfservd.conf.
const (
	RepositorySetting = "PolicyRepository"
	WindowsSetting    = "MaintenanceWindows"
)

// Settings make a server a hub.
type Settings struct {
	// Repository is the absolute path of a git repository, bare or not. It is empty on any other host.
	Repository string  `json:"repository"`
	Windows    Windows `json:"windows,omitempty"`
	// Zone is the server's LocalZone.
	Zone string `json:"zone,omitempty"`
}

// NewSettings takes the values from the policy. All its problems are errors.
func NewSettings(repository rule.Value, windows []rule.Value) (s Settings, problems []rule.Problem) {
	refuse := func(v rule.Value, problem, remedy string) {
		problems = append(problems, rule.Problem{Place: v.Place, Problem: problem, Remedy: remedy})
	}
	if s.Repository = repository.Text; s.Repository != "" && !filepath.IsAbs(s.Repository) {
		refuse(repository, fmt.Sprintf("%s %q is not an absolute path", RepositorySetting, s.Repository),
			"name a git repository on this host; git clone --mirror makes one from a URL")
	}
	for _, v := range windows {
		s.Windows = append(s.Windows, v.Text)
		if _, err := parseWindow(v.Text); err != nil {
			refuse(v, WindowsSetting+": "+err.Error(), `use time classes, as in Saturday.Hr02 or "Sunday.(Hr02|Hr03)"`)
		} else if s.Repository == "" {
			refuse(v, WindowsSetting+" has no effect without "+RepositorySetting, "name the repository, or remove this")
		}
	}
	return s, problems
}

func (s *Store) settingsFile() state.File[Settings] {
	return state.File[Settings]{Dirs: s.Dirs, Name: "hub.json", Version: 1, MaxBytes: 1 << 20}
}

// Start is for the server. It leaves its settings for the commands that direct it, and writes out
// again any revision in use whose copy is lost or altered. Trouble with the repository is only a
// warning, since serving does not need it.
func (s *Store) Start(ctx context.Context, settings Settings, warn func(message string)) error {
	if settings.Repository == "" {
		if _, err := s.Settings(); errors.Is(err, ErrNoHub) {
			return nil
		}
		return s.saveSettings(settings) // It was a hub once. Its log stays.
	}
	if err := s.saveSettings(settings); err != nil {
		return err
	}
	if _, err := repository(settings.Repository).run(ctx, "rev-parse", "--git-dir"); err != nil {
		warn(err.Error())
	}
	selection, err := s.Selection()
	switch {
	case errors.Is(err, statefile.ErrNewer):
		return err
	case err != nil:
		warn(err.Error())
	case selection.Live == "":
		warn(ErrNoneLive.Error())
	}
	for _, commit := range selection.Commits() {
		if _, whole := s.intact(commit); whole {
			continue
		}
		warn(s.folder(commit) + " is missing or damaged, and is written out again")
		if _, err := s.ensure(ctx, settings.Repository, commit); err != nil {
			warn(err.Error())
		}
	}
	return nil
}

// saveSettings writes only if they have changed, so that a hub starts on a full disk.
func (s *Store) saveSettings(settings Settings) error {
	old, err := s.settingsFile().Read()
	if err == nil && old.Repository == settings.Repository && old.Zone == settings.Zone && slices.Equal(old.Windows, settings.Windows) {
		return nil
	}
	return s.settingsFile().Write(settings)
}

// Settings returns those with which the server last started, or ErrNoHub.
func (s *Store) Settings() (Settings, error) {
	settings, err := s.settingsFile().Read()
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && settings.Repository == "":
		return Settings{}, ErrNoHub
	case errors.Is(err, statefile.ErrDamaged):
		return Settings{}, fmt.Errorf("%w; reload envagent serve, which replaces it", err)
	}
	return settings, err
}
