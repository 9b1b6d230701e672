package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/runlog/page"
)

// Status is a rollout as people and scripts are told of it.
type Status struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Step counts from 1.
	Step  int          `json:"step"`
	Steps []StepStatus `json:"steps"`
	// Delay is what it waits for, other than hosts.
	Delay   string   `json:"delay,omitempty"`
	Waiting []Wait   `json:"waiting"`
	Excused []string `json:"excused,omitempty"`
	Events  []Event  `json:"events"`
	// Leftovers is nil unless it was sent back.
	*Leftovers
}

// StepStatus is one step. Matches are its hosts by their latest reports.
type StepStatus struct {
	Name         string   `json:"name"`
	Revision     string   `json:"revision_name"`
	Commit       string   `json:"commit"`
	Hosts        string   `json:"expression"`
	Matches      []string `json:"matches"`
	WatchSeconds float64  `json:"watch_seconds"`
	Observables  []string `json:"observables"`
	OnFailure    string   `json:"on_failure"`
	Passed       bool     `json:"passed"`
}

// Wait is a host that holds a step up.
type Wait struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

// Latest returns the hub's rollout as it was last stored.
func (d *Director) Latest() (*Rollout, error) {
	if _, err := d.Revisions.Settings(); err != nil {
		return nil, err
	}
	return d.read()
}

// Status describes a rollout. It writes nothing.
func (d *Director) Status(r *Rollout) (Status, error) {
	hosts, _, err := d.Fleet.Hosts()
	if err != nil {
		return Status{}, err
	}
	s := Status{
		Name: r.Name, State: r.State, Reason: r.Reason, Step: r.At + 1, Delay: r.Delay,
		Waiting: []Wait{}, Excused: r.Excused, Events: append([]Event{}, r.Events...),
	}
	for i, step := range r.Steps {
		s.Steps = append(s.Steps, StepStatus{
			Name: step.Name, Revision: step.Revision, Commit: step.Commit, Hosts: step.Hosts, Matches: names(matching(hosts, step.Hosts)),
			WatchSeconds: step.Watch.Seconds(), Observables: append([]string{}, step.Observables...), OnFailure: step.OnFailure,
			Passed: i < r.At || r.State == Done,
		})
	}
	for _, p := range r.Watched {
		if p.Waiting != "" {
			s.Waiting = append(s.Waiting, Wait{p.Host, p.Waiting})
		}
	}
	if r.Unapplied != nil && s.Delay == "" {
		s.Delay = "the hub to change its revisions; see the log of envagent serve"
	}
	if r.State == RolledBack || r.State == Aborted {
		served, err := d.Revisions.Selection()
		s.Leftovers = r.leftovers(d.Fleet, err == nil && served.Sequence != r.Want.Sequence)
	}
	return s, nil
}

// words is empty for what is no State.
func (s State) words() string {
	switch s {
	case Planned, Running, Halted, Done, RolledBack, Aborted:
		return strings.ReplaceAll(string(s), "_", " ")
	}
	return ""
}

// label names a step's revision as its author did, and exactly.
func (s Step) label() string {
	if short := revision.Short(s.Commit); !strings.HasPrefix(s.Commit, s.Revision) {
		return s.Revision + " (" + short + ")"
	}
	return revision.Short(s.Commit)
}

func (s Status) String() string {
	var t writer
	t.Linef("Rollout %s: %s", s.Name, s.State.words())
	if s.Reason != "" {
		t.Linef("  %s", s.Reason)
	}
	t.Linef("")
	for i, step := range s.Steps {
		mark := " "
		if i+1 == s.Step && s.State != Planned && s.State != Done {
			mark = ">"
		}
		t.Linef("%s %d. %s", mark, i+1, step)
	}
	if s.Delay != "" {
		t.heading("Waiting for " + s.Delay)
	}
	var waits tally
	for _, w := range s.Waiting {
		waits.add(w.Reason, w.Host)
	}
	t.section("Waiting for", waits)
	if len(s.Excused) > 0 {
		t.heading("Not waiting for " + some(s.Excused))
	}
	if s.Leftovers != nil {
		t.leftovers(*s.Leftovers)
	}
	if len(s.Events) > 0 {
		t.Linef("")
	}
	for _, e := range s.Events {
		t.Linef("%s  %s", page.Moment(e.Time), e.Text)
	}
	if s.State == Halted {
		t.heading("Go on with envagent fleet rollout resume [--without HOST], or go back with envagent fleet rollout abort")
	}
	return strings.TrimSuffix(t.String(), "\n")
}

func (s StepStatus) String() string {
	line := fmt.Sprintf("%s: %s to %s", s.Name, Step{Revision: s.Revision, Commit: s.Commit}.label(), cmp.Or(some(s.Matches), "no host"))
	if watch := span(time.Duration(s.WatchSeconds * float64(time.Second))); len(s.Observables) > 0 {
		line += fmt.Sprintf("; watch %s for %s", strings.Join(s.Observables, ", "), watch)
	} else if s.WatchSeconds > 0 {
		line += "; wait " + watch
	}
	if s.OnFailure != goBack {
		line += "; on failure " + s.OnFailure
	}
	if s.Passed {
		line += "; passed"
	}
	return line
}

func (t *writer) leftovers(a Leftovers) {
	if len(a.Returning) > 0 {
		t.heading("Yet to report from the revision gone back to: " + some(a.Returning))
	}
	if t.section("Going back does not undo", changes(a.NotUndone)); len(a.NotUndone) == 0 {
		t.heading("No reported change is left that going back does not undo")
	}
	t.section("Changed again since going back", changes(a.Revisited))
}

func changes(all []Change) tally {
	var t tally
	for _, c := range all {
		what := strings.Join(c.Changes, "; ")
		if !strings.HasSuffix(what, c.Object) {
			what = strings.TrimSuffix(c.Object+": "+what, ": ")
		}
		if c.More > 0 {
			what += fmt.Sprintf(" (%d objects that are not listed)", c.More)
		}
		t.add(what, c.Host)
	}
	return t
}

// tally gathers the hosts of which the same is said, in the order of first mention.
type tally struct {
	sayings []string
	hosts   map[string][]string
}

func (t *tally) add(saying, host string) {
	if t.hosts == nil {
		t.hosts = map[string][]string{}
	}
	if t.hosts[saying] == nil {
		t.sayings = append(t.sayings, saying)
	}
	t.hosts[saying] = append(t.hosts[saying], host)
}

type writer struct{ page.Page }

func (t *writer) heading(title string) {
	t.Linef("")
	t.Linef("%s", title)
}

func (t *writer) section(title string, said tally) {
	const shown = 50
	if len(said.sayings) > 0 {
		t.heading(title)
	}
	for _, saying := range said.sayings[:min(shown, len(said.sayings))] {
		t.Linef("  %s: %s", some(said.hosts[saying]), saying)
	}
	if more := len(said.sayings) - shown; more > 0 {
		t.Linef("  and %d more, which --json lists", more)
	}
}
