package rollout

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/sections"
)

// Change is what a revision that was sent back had done to one object on one host.
type Change struct {
	Host    string   `json:"host"`
	Section string   `json:"section"`
	Object  string   `json:"object"`
	Changes []string `json:"changes"`
	// More, if not 0, makes this stand for that many objects that the host did not list.
	More int `json:"more,omitempty"`
}

// Leftovers is what going back has left. Selecting the old revision undoes nothing by itself: a
// change stays unless that revision has a rule about the same object.
type Leftovers struct {
	// Returning hosts have not yet reported a run of the revision that they went back to.
	Returning []string `json:"returning"`
	NotUndone []Change `json:"not_undone"`
	// Revisited were changed again after going back, which may have undone them wholly or in part.
	Revisited []Change `json:"revisited"`
}

// leftovers is worked out from the records whenever it is asked for, so it includes reports that came late.
// movedOn is true if the revisions have been changed since: a host may then have the withdrawn one by choice.
func (r *Rollout) leftovers(fleet Fleet, movedOn bool) *Leftovers {
	a := newLeftovers()
	for _, host := range r.touched() {
		t := newTrail(host, r.Want.For(host))
		for _, step := range r.begun() {
			t.withdraw(step.Commit)
		}
		if len(t.withdrawn) == 0 {
			continue
		}
		for _, run := range runsAfter(fleet, host, r.Touched[host].Before) {
			if movedOn && t.back && len(t.changes) > 0 && run.Revision.Commit != t.home {
				break
			}
			t.take(run)
		}
		a.add(t, !t.back && !movedOn)
	}
	return a
}

func newLeftovers() *Leftovers {
	return &Leftovers{Returning: []string{}, NotUndone: []Change{}, Revisited: []Change{}}
}

func (a *Leftovers) add(t *trail, returning bool) {
	if returning {
		a.Returning = append(a.Returning, t.host)
	}
	for i, change := range t.changes {
		if t.revisited[i] {
			a.Revisited = append(a.Revisited, change)
		} else {
			a.NotUndone = append(a.NotUndone, change)
		}
	}
}

// trail follows one host out to the withdrawn commits, and home again.
type trail struct {
	host, home string
	withdrawn  []string
	back       bool
	changes    []Change
	revisited  []bool
	// index finds a change by its section, if that runs commands, and its object.
	index map[[2]string]int
}

func newTrail(host, home string) *trail {
	return &trail{host: host, home: home, index: map[[2]string]int{}}
}

func (t *trail) withdraw(commit string) {
	if commit != t.home {
		t.withdrawn = append(t.withdrawn, commit)
	}
}

// maxWordings bounds what is kept of an object that was changed differently in every run.
const maxWordings = 5

func (t *trail) take(run runlog.Record) {
	away := slices.Contains(t.withdrawn, run.Revision.Commit)
	if run.Dry || !away && run.Revision.Commit != t.home {
		return
	}
	t.back = !away
	for _, f := range run.Repairs {
		section := sections.OfRecord(f.Section)
		if section.Copies && f.Object == filepath.Dir(run.Policy) {
			continue // The fetch of the revision itself.
		}
		key := [2]string{"", f.Object}
		if section.Is(rule.Commands, rule.Processes) {
			key[0] = f.Section
		}
		i, seen := t.index[key]
		if !seen && away {
			i, seen = len(t.changes), true
			t.index[key] = i
			t.changes = append(t.changes, Change{Host: t.host, Section: f.Section, Object: f.Object, Changes: []string{}})
			t.revisited = append(t.revisited, false)
		}
		if !seen {
			continue
		}
		if !away {
			t.revisited[i] = t.revisited[i] || f.Error == ""
			continue
		}
		change := &t.changes[i]
		t.revisited[i], change.More = false, max(change.More, f.More)
		for _, text := range f.Changes {
			if len(change.Changes) < maxWordings && !slices.Contains(change.Changes, text) {
				change.Changes = append(change.Changes, text)
			}
		}
	}
}

// errNotBack means that the revisions last changed in another way than by going back.
var errNotBack = errors.New("the latest change of revision was not a rollback; see envagent fleet log")

// Leftovers is what is left of the rollbacks with which the hub's log ends, whoever made them.
func (d *Director) Leftovers() (*Leftovers, error) {
	if _, err := d.Revisions.Settings(); err != nil {
		return nil, err
	}
	log, err := d.Revisions.Log()
	if err != nil {
		return nil, err
	}
	log = slices.DeleteFunc(slices.Clone(log), func(e revision.Entry) bool { return e.Refused })
	left := len(log) - 1
	for left > 0 && log[left].Back {
		left--
	}
	if left == len(log)-1 {
		return nil, errNotBack
	}
	hosts, _, err := d.Fleet.Hosts()
	a := newLeftovers()
	for _, h := range hosts {
		t := newTrail(h.Name, log[len(log)-1].For(h.Name))
		for _, e := range log[left:] {
			t.withdraw(e.For(h.Name))
		}
		if len(t.withdrawn) == 0 {
			continue
		}
		d.Fleet.Repairs(h.Name, t.take)
		a.add(t, h.Run.Dry || h.Run.Revision.Commit != t.home)
	}
	return a, err
}

// String is safe for a terminal.
func (a Leftovers) String() string {
	var t writer
	t.leftovers(a)
	return strings.TrimSpace(t.String())
}
