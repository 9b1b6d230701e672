// Package rollout takes a revision through a fleet in steps, and sends it back if a host's daemon
// sees a new anomaly.
//
// A Rollout is a state machine that does no I/O: it is told what hosts have reported, and says which
// revisions the hub should serve. A Director stores it, and carries that out. Times of the hub are
// only ever compared with the hub's, and a host's with that host's, so clocks need not agree.
package rollout

import (
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
)

// State is how a rollout stands.
type State string

// A Halted rollout goes forward only when it is resumed, but can still fail and go back.
const (
	Planned    State = "planned"
	Running    State = "running"
	Halted     State = "halted"
	Done       State = "done"
	RolledBack State = "rolled_back"
	Aborted    State = "aborted"
)

const maxEvents = 200

// Rollout is all that is remembered of one.
type Rollout struct {
	Name  string `json:"name"`
	Steps []Step `json:"steps"`
	// By is who started it, with any reason that they gave.
	By string `json:"by,omitempty"`
	// Force lets steps begin outside the maintenance windows.
	Force bool `json:"force,omitempty"`

	State State `json:"state"`
	// Reason is why it is not Running.
	Reason string `json:"reason,omitempty"`
	// Failed is true if it is Halted by a failed step.
	Failed bool    `json:"failed,omitempty"`
	Events []Event `json:"events"`

	// At is the index of the present step, and Given is true once its hosts have been given its revision.
	At    int  `json:"at"`
	Given bool `json:"given,omitempty"`
	// Since is when the step was reached, given or resumed, whichever is latest.
	Since time.Time `json:"since"`
	// Delay says what the step waits for, if that is not a host.
	Delay string `json:"delay,omitempty"`
	// Watched are the hosts that decide the step, in order of name.
	Watched []Progress `json:"watched,omitempty"`
	// Earlier are those of the step before, until this one is Given.
	Earlier []Progress `json:"earlier,omitempty"`
	// Excused hosts are not waited for in any step.
	Excused []string `json:"excused,omitempty"`
	// Touched has each host that was given a revision.
	Touched map[string]Touch `json:"touched,omitempty"`

	// Before is what the hub served at the start, and Want what it should serve now.
	Before revision.Selection `json:"before"`
	Want   revision.Selection `json:"want"`
	// Unapplied is not nil until the hub is known to serve Want. It is stored first, so that a crash loses no decision.
	Unapplied *revision.Why `json:"owed,omitempty"`
}

// Touch is what is kept of a host from step to step.
type Touch struct {
	// Before is its last run before the rollout reached it.
	Before reports.Mark `json:"before"`
	// Commit is what it was last given. Arrived is as in Progress, once it has passed a step with that.
	Commit  string    `json:"commit"`
	Arrived time.Time `json:"arrived,omitzero"`
}

// Event is a change in the state of a rollout.
type Event struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// Active reports whether the rollout has yet to end.
func (r *Rollout) Active() bool { return r.State == Running || r.State == Halted }

func (r *Rollout) step() Step { return r.Steps[r.At] }

func (r *Rollout) begun() []Step {
	if r.Given {
		return r.Steps[:r.At+1]
	}
	return r.Steps[:r.At]
}

func (r *Rollout) stepName() string { return r.nameOf(r.At) }

func (r *Rollout) nameOf(i int) string { return fmt.Sprintf("step %d (%s)", i+1, r.Steps[i].Name) }

func (r *Rollout) note(now time.Time, text string) {
	r.Events = append(r.Events[max(0, len(r.Events)-maxEvents+1):], Event{now.UTC(), text})
}

func (r *Rollout) become(state State, reason string, now time.Time) {
	r.State, r.Reason, r.Delay = state, reason, ""
	r.note(now, state.words()+": "+reason)
	if !r.Active() {
		r.Watched, r.Earlier = nil, nil
	}
}

func (r *Rollout) serve(want revision.Selection, why revision.Why) {
	want.Sequence, why.By = r.Want.Sequence, "rollout "+r.Name
	r.Want, r.Unapplied = want, &why
}

// fail takes the way out of the latest step that has begun.
func (r *Rollout) fail(reason string, now time.Time) {
	begun := r.begun()
	step := begun[len(begun)-1]
	reason = r.nameOf(len(begun)-1) + " failed: " + reason
	if step.OnFailure == stay {
		if !r.Failed {
			r.become(Halted, reason, now)
		}
		r.Failed = true
		return
	}
	want := r.Before
	switch {
	case step.Fallback == "":
	case slices.ContainsFunc(begun, func(s Step) bool { return s.Hosts == everyHost }):
		want = want.Everywhere(step.Fallback)
	default:
		want = want.With(step.Fallback, r.touched()...)
	}
	r.At, r.Given = len(begun)-1, true
	r.serve(want, revision.Why{Reason: reason, Back: true})
	r.become(RolledBack, reason, now)
}

func (r *Rollout) abort(by string, now time.Time) {
	r.serve(r.Before, revision.Why{Reason: "aborted by " + by, Back: true})
	r.become(Aborted, by+" sent it back", now)
}

func except(watched []Progress, hosts []string) []Progress {
	return slices.DeleteFunc(slices.Clone(watched), func(p Progress) bool { return slices.Contains(hosts, p.Host) })
}

// resume lets a halted rollout go on, with its watch begun anew, and stops waiting for some hosts.
func (r *Rollout) resume(by string, without []string, hosts []Host, now time.Time) {
	if len(without) > 0 {
		r.Excused = slices.Compact(slices.Sorted(slices.Values(append(r.Excused, without...))))
		r.Watched, r.Earlier = except(r.Watched, without), except(r.Earlier, without)
		r.note(now, by+" excused "+some(without))
	}
	if r.State != Halted {
		return
	}
	if r.Failed { // Whoever resumes has accepted the anomalies so far.
		for name, t := range r.Touched {
			t.Arrived = time.Time{}
			r.Touched[name] = t
		}
	}
	known := byName(hosts)
	for i, p := range r.Watched {
		if p.Passed && !r.Failed {
			continue
		}
		r.Watched[i] = Progress{Host: p.Host, Seen: p.Seen}
		if h, ok := known[p.Host]; ok {
			r.Watched[i].Seen = latest(h)
		}
		if !r.Failed {
			r.Watched[i].Arrived = p.Arrived
		}
	}
	r.State, r.Reason, r.Failed, r.Since = Running, "", false, now
	r.note(now, "resumed by "+by)
}
