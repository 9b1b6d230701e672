package envd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/outbox"
	"homeostat/envd/internal/silence"
	"homeostat/internal/evidence"
	"homeostat/internal/statedir"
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
			return added, nil, badInput("you have no daemon in %s; use sudo for the system's, or name a folder with --state-dir", s.Dirs.Daemon)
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
			known = append(known, strings.TrimPrefix(n.Source, "measure "))
		}
	}
	for _, name := range asked {
		scope := silence.Scope{Observables: evidence.Observables(name)}
		if _, err := path.Match(name, ""); err != nil || name == "" {
			return nil, badInput("%q is not a name or a glob such as 'diskfree*'", name)
		}
		if len(known) > 0 && !slices.ContainsFunc(known, scope.Covers) {
			return nil, badInput("no observable matches %q%s", name, otherwise(name, known))
		}
		patterns = append(patterns, scope.Observables...)
	}
	return patterns, nil
}

// Cancel ends a silence or withdraws an acknowledgement.
func (s Silences) Cancel(id string) error {
	err := s.folder().Remove(id)
	if errors.Is(err, fs.ErrNotExist) || err != nil && strings.Contains(id, "/") {
		return badInput("there is no silence %q; `envd silence --list` gives their IDs", id)
	}
	return private(err)
}

// OpenIncident is trouble that has been alerted, and is not over.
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
		acknowledged := slices.ContainsFunc(present, func(other Silence) bool { return other.Incident == n.Incident })
		open = append(open, OpenIncident{n.Incident, string(n.Severity), n.Start, n.Headline(), acknowledged})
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
	if observable, isEvidence := evidence.ObservableOf(name); isEvidence {
		name = observable
	}
	open, list := state.Open(now), ""
	var matches []alert.Notice
	for _, n := range open {
		list += fmt.Sprintf("\n  %s  %s", n.Incident, n.Headline())
		if name == "" || name == n.Incident || slices.ContainsFunc(n.Concerns, func(c alert.Concern) bool {
			return slices.Contains(evidence.Observables(name), strings.TrimPrefix(c.Name, "measure "))
		}) {
			matches = append(matches, n)
		}
	}
	if len(open) == 0 {
		return Silence{}, badInput("no incident is open in %s", s.Dirs.Daemon)
	} else if len(matches) != 1 {
		return Silence{}, badInput("name one of the open incidents:%s", list)
	}
	present, _ := s.List(now)
	if i := slices.IndexFunc(present, func(other Silence) bool { return other.Incident == matches[0].Incident }); i >= 0 {
		return present[i], nil
	}
	added, err := s.folder().Add(Silence{Since: now, Incident: matches[0].Incident, Reason: matches[0].Headline()})
	return added, private(err)
}

// Window is a [[maintenance]] table, and whether it holds at some moment.
type Window struct {
	silence.Window
	Open bool `json:"open"`
}

// Windows lists the maintenance windows as they are at now.
func (s Settings) Windows(now time.Time) []Window {
	windows := []Window{}
	for _, w := range s.config.Alerts.Windows {
		windows = append(windows, Window{w, w.OpenAt(now.In(s.config.Alerts.Zone))})
	}
	return windows
}
