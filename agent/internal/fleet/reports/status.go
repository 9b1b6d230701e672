package reports

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/page"
)

const (
	mainPolicy = "cfagent.conf"
	maxSummary = 300
)

// Status is what a hub knows of a host without reading its records.
type Status struct {
	// Heard is when, by the hub's clock, the host last reported a run of its policy and had no more to
	// send. State is of that moment. It is zero if that has never happened.
	Heard time.Time `json:"heard,omitzero"`
	State State     `json:"state,omitzero"`
	// Run is the latest of the host's policy. Once it has run a cfagent.conf, no other file counts as that.
	Run Run `json:"run,omitzero"`
	// RevisionSince is the start of the first of the runs, unbroken until Run, that had its revision.
	RevisionSince time.Time `json:"revision_since,omitzero"`
	// Last is the latest record of any policy, and Received counts them all.
	Last     Mark   `json:"last,omitzero"`
	Received uint64 `json:"received"`
	// Lost counts the records that the host no longer had when it could send them.
	Lost uint64 `json:"lost,omitempty"`
}

// Run is a record without its lists of findings, and with a summary of them.
type Run struct {
	runlog.Record
	// Open counts the objects that were wrong when it ended, and Failures those of them whose rules failed,
	// in this run or when they last ran. A refused update.conf is a failure.
	Open     int `json:"open,omitempty"`
	Failures int `json:"failures,omitempty"`
	// Trouble describes the first failure, or else the first thing that is wrong.
	Trouble string `json:"trouble,omitempty"`
}

// Has reports whether the run was of a commit's own files, however it ended.
func (r Run) Has(commit string) bool { return r.Revision.Commit == commit && !r.Revision.Modified }

// Failing reports whether the run did not end, a rule or a file is at fault, or the saved policy stood in.
func (r Run) Failing() bool {
	return r.Ending != runlog.Finished || r.Counts.Failed > 0 || r.Failures > 0 || r.LastGood
}

// add takes in a record, and reports whether it is of the host's policy.
func (s *Status) add(r runlog.Record) bool {
	if s.Received > 0 && r.Sequence > s.Last.Sequence {
		s.Lost += r.Sequence - s.Last.Sequence - 1
	}
	s.Last = MarkOf(r)
	s.Received++
	if filepath.Base(r.Policy) != mainPolicy && filepath.Base(s.Run.Policy) == mainPolicy {
		return false
	}
	run := summarise(r)
	if s.RevisionSince.IsZero() || run.Revision != s.Run.Revision {
		s.RevisionSince = r.Started
	}
	s.Run = run
	return true
}

// hear notes the state that came with a run. A policy that did not end leaves the classes as they
// were, or a broken revision would take a host out of the very group that it was given to.
func (s *Status) hear(state State, now time.Time) {
	if s.Run.Ending != runlog.Finished && len(s.State.Classes) > 0 {
		state.Classes = s.State.Classes
	}
	s.Heard, s.State = now, state
}

// summarise keeps nothing whose size the host could choose.
func summarise(r runlog.Record) Run {
	run := Run{Open: r.Omitted, Record: runlog.Record{
		Version: r.Version, Sequence: r.Sequence, Started: r.Started, Seconds: r.Seconds, Policy: tail(r.Policy),
		Revision: runlog.Revision{Hash: clip(r.Revision.Hash), Commit: clip(r.Revision.Commit), Modified: r.Revision.Modified},
		LastGood: r.LastGood, Dry: r.Dry, Paused: r.Paused, PauseReason: clip(r.PauseReason),
		Ending: runlog.Ending(clip(string(r.Ending))), Counts: r.Counts,
	}}
	if len(r.Wrong) == 0 {
		run.Open = 0 // What was omitted were repairs.
		return run
	}
	for _, f := range r.Wrong {
		if run.Open += max(1, f.More); f.Error != "" {
			run.Failures++
		}
	}
	first := slices.IndexFunc(r.Wrong, func(f runlog.Finding) bool { return f.Error != "" })
	run.Trouble = clip(r.Wrong[max(0, first)].What())
	return run
}

func clip(text string) string { return page.Clip(text, maxSummary) }

func tail(path string) string { return strings.Clone(path[max(0, len(path)-maxSummary):]) }
