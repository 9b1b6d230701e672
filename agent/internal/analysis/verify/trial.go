package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"homeostat/agent/internal/analysis/verify/view"
	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
)

const (
	// quietRuns in a row make a fixed point. One is too few, as it may leave a persistent class for the next.
	quietRuns = 2
	// futileRuns in a row, each making repairs that end where the last one ended, show that more will not help.
	futileRuns = 3
)

// run is a job's outcome, and the paths at which it left the view otherwise than it found it.
type run struct {
	outcome
	moved []string
}

// trial is a series of runs on one view.
type trial struct {
	runs []run
	// needed is the number of the last run that changed anything.
	needed  int
	settled bool
	// outOfRuns is true if it was stopped while still reaching new states, so that more runs might settle it.
	outOfRuns bool
	state     view.State
	layout    view.Layout
}

// try repeats a job on a new view until it settles, or has changed something in more than limit runs.
func (v *verifier) try(ctx context.Context, j job, limit int) (*trial, error) {
	copied, err := view.Open(ctx, []string{safefs.Resolved(v.Dirs.Agent), safefs.Resolved(v.Dirs.Run), safefs.Resolved(v.Dirs.Daemon)})
	if err != nil {
		return nil, fmt.Errorf("cannot isolate a trial from the host: %w", err)
	}
	defer copied.Close()
	v.trials++
	t := &trial{layout: copied.Layout}
	var earlier []view.State
	for futile := 0; !t.settled && t.needed <= limit && futile < futileRuns; {
		// Random draws differ from run to run, as they do on the host, but alike in every trial.
		j.Setting = v.Setting
		j.Seed += uint64(len(t.runs))
		earlier = append(earlier, t.state)
		r, err := t.add(copied, j)
		if err != nil {
			return nil, err
		}
		if len(r.changed()) > 0 {
			t.needed = len(t.runs)
		}
		if futile++; t.needed < len(t.runs) || len(r.moved) > 0 {
			futile = 0
		}
		t.settled = len(t.runs)-t.needed == quietRuns
	}
	backups := t.backups()
	t.outOfRuns = !t.settled && !slices.ContainsFunc(earlier, func(s view.State) bool {
		return len(without(s.Differences(t.state), backups)) == 0
	})
	return t, nil
}

func (t *trial) add(copied *view.View, j job) (run, error) {
	var r run
	input, err := encode(j)
	if err != nil {
		return r, err
	}
	output, state, err := copied.Run(input)
	if err != nil {
		return r, err
	}
	if err := decode(output, &r.outcome); err != nil {
		return r, err
	}
	r.moved, t.state = t.state.Differences(state), state
	t.runs = append(t.runs, r)
	return r, nil
}

// changed lists what a run changed: what rules repaired, even if others undid it, and what commands did.
func (r run) changed() []string {
	var paths []string
	for _, a := range r.Attempts {
		paths = append(paths, a.Repaired...)
	}
	if slices.ContainsFunc(r.Attempts, func(a *engine.Attempt) bool { return a.Commanded }) {
		paths = append(paths, r.moved...)
	}
	return paths
}

// stillChanging lists the paths that a trial went on changing. Two runs cover rules that take turns.
func (t *trial) stillChanging() []string {
	if t.settled {
		return nil
	}
	var paths []string
	for _, r := range t.runs[len(t.runs)-2:] {
		paths = append(paths, r.changed()...)
	}
	return without(paths, t.backups())
}

// differences lists the paths at which two trials ended apart. A backup only tells of the way there.
func (t *trial) differences(other *trial) []string {
	paths := t.state.Differences(other.state)
	if t.settled != other.settled {
		paths = slices.Concat(paths, t.stillChanging(), other.stillChanging())
	}
	return without(paths, slices.Concat(t.backups(), other.backups()))
}

func (t *trial) attempts() []*engine.Attempt {
	var all []*engine.Attempt
	for _, r := range t.runs {
		all = append(all, r.Attempts...)
	}
	return all
}

func (t *trial) backups() []string {
	var paths []string
	for _, a := range t.attempts() {
		for _, backup := range a.Backups {
			paths = append(paths, backup, safefs.Resolved(backup))
		}
	}
	return paths
}

// order lists the rules that were reached, in the order in which they first were.
func (t *trial) order() []rule.Place {
	var places []rule.Place
	seen := map[rule.Place]bool{}
	for _, a := range t.attempts() {
		if !seen[a.Top] && !sections.OfRecord(a.Section).Is(rule.Messages) {
			seen[a.Top], places = true, append(places, a.Top)
		}
	}
	return places
}

// without returns the paths that are not unwanted, sorted and once each.
func without(paths, unwanted []string) []string {
	kept := map[string]bool{}
	for _, path := range paths {
		kept[path] = true
	}
	for _, path := range unwanted {
		delete(kept, path)
	}
	return slices.Sorted(maps.Keys(kept))
}
