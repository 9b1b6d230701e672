package rollout

import "strings"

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
