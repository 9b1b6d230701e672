package query

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
)

// Silence stops alerts until a time, or while a job runs. With Incident it is an acknowledgement instead.
type Silence = silence.Silence

// Silences reaches a state folder's silences, whether or not a daemon is running on it.
type Silences struct{ Dirs statedir.Dirs }

func (s Silences) folder() silence.Folder { return silence.In(s.Dirs.Daemon) }

func private(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; silences are private to the daemon's user, so use sudo", err)
	}
	return err
}

// List returns the silences and acknowledgements in force, and why any others could not be read.
func (s Silences) List(now time.Time) ([]Silence, error) {
	list, err := s.folder().Sweep(now)
	return append([]Silence{}, list...), private(err)
}

// Add puts a silence in force from the daemon's next sample. One for a job lasts until end is
// called, or this process dies.
func (s Silences) Add(wanted Silence) (added Silence, end func(), err error) {
	if _, err := os.Stat(s.Dirs.Daemon); errors.Is(err, fs.ErrNotExist) {
		if s.Dirs.Fallback != "" { // Most likely the system's daemon was meant, which would never see it.
			return added, nil, BadInput("you have no daemon in %s; use sudo for the system's, or name a folder with --state-dir", s.Dirs.Daemon)
		}
		if err := s.Dirs.MakeForDaemon(); err != nil {
			return added, nil, private(err)
		}
	}
	if wanted.Observables, err = s.resolve(wanted.Observables, wanted.Since); err != nil {
		return added, nil, err
	}
	if added, err = s.folder().Add(wanted); err != nil || added.Job == "" {
		return added, nil, private(err)
	}
	lock, err := s.folder().Hold(added.ID)
	return added, func() { _, _ = s.folder().Remove(added.ID), lock.Close() }, err
}

// resolve refuses a name that matches nothing that the daemon last published, if it ever has.
func (s Silences) resolve(asked []string, now time.Time) (patterns []string, err error) {
	status, _ := ReadStatus(s.Dirs, now)
	var known []string
	for _, o := range status.Observables {
		known = append(known, o.Name)
	}
	for _, n := range status.Notices {
		if n.Failing {
			known = append(known, n.Source)
		}
	}
	for _, name := range asked {
		scope := silence.Scope{Observables: evidence.Observables(name)}
		if err := series.CheckGlob(name); err != nil {
			return nil, InputError{err}
		}
		if len(known) > 0 && !slices.ContainsFunc(known, scope.Covers) {
			return nil, BadInput("no observable matches %q%s", name, otherwise(name, known))
		}
		patterns = append(patterns, scope.Observables...)
	}
	return patterns, nil
}

// Cancel ends a silence or withdraws an acknowledgement.
func (s Silences) Cancel(id string) error {
	err := s.folder().Remove(id)
	if errors.Is(err, fs.ErrNotExist) || err != nil && strings.Contains(id, "/") {
		return BadInput("there is no silence %q; `envd silence --list` gives their IDs", id)
	}
	return private(err)
}

// OpenIncident is one that is not over.
type OpenIncident struct {
	Incident     string    `json:"incident"`
	Severity     string    `json:"severity"`
	Start        time.Time `json:"start"`
	Title        string    `json:"title"`
	Acknowledged bool      `json:"acknowledged"`
}

// OpenIncidents lists them as the daemon last saved them, oldest first.
func (s Silences) OpenIncidents(now time.Time) ([]OpenIncident, error) {
	state, err := outbox.ReadState(s.Dirs.Daemon)
	if err != nil {
		return nil, private(err)
	}
	present, _ := s.List(now) // An acknowledgement that cannot be read is not in force.
	open := []OpenIncident{}
	for _, n := range state.Open(now) {
		acknowledged := slices.ContainsFunc(present, func(other Silence) bool { return other.Incident == n.ID })
		open = append(open, OpenIncident{n.ID, string(n.Severity), n.Start, n.Headline(), acknowledged})
	}
	return open, nil
}

// Acknowledge stops the reminders of the open incident that has this ID or observable, or the observable
// of this evidence, or with an empty name, of the only one. The result's Reason is the incident's headline.
func (s Silences) Acknowledge(name string, now time.Time) (Silence, error) {
	state, err := outbox.ReadState(s.Dirs.Daemon)
	if err != nil {
		return Silence{}, private(err)
	}
	open, list := state.Open(now), ""
	if observable, isEpisode := evidence.ObservableOf(name); isEpisode && !slices.ContainsFunc(open, func(u incident.Update) bool { return u.ID == name }) {
		if findIncident(s.Dirs, name) != nil {
			return Silence{}, BadInput("incident %s is over; `envd show` lists those that go on", name)
		}
		name = observable
	}
	var matches []incident.Update
	for _, n := range open {
		list += fmt.Sprintf("\n  %s  %s", n.ID, n.Headline())
		if name == "" || name == n.ID || slices.ContainsFunc(n.Concerns, func(c evidence.Concern) bool {
			return slices.Contains(evidence.Observables(name), c.Subject())
		}) {
			matches = append(matches, n)
		}
	}
	if len(open) == 0 {
		return Silence{}, BadInput("no incident is open in %s", s.Dirs.Daemon)
	} else if len(matches) != 1 {
		return Silence{}, BadInput("name one of the open incidents:%s", list)
	}
	present, _ := s.List(now)
	if i := slices.IndexFunc(present, func(other Silence) bool { return other.Incident == matches[0].ID }); i >= 0 {
		return present[i], nil
	}
	added, err := s.folder().Add(Silence{Since: now, Incident: matches[0].ID, Reason: matches[0].Headline()})
	return added, private(err)
}

// Window is a [[maintenance]] table, and whether it holds at some moment.
type Window struct {
	silence.Window
	Open bool `json:"open"`
}

// Windows lists the maintenance windows as they are at now.
func Windows(settings *config.Config, now time.Time) []Window {
	windows := []Window{}
	for _, w := range settings.Alerts.Windows {
		windows = append(windows, Window{w, w.OpenAt(now.In(settings.Alerts.Zone))})
	}
	return windows
}
