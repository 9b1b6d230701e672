package rollout

import (
	"errors"
	"slices"
	"strings"

	"homeostat/agent/internal/fleet/revision"
)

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
