package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/history"
	"homeostat/internal/classexpr"
	"homeostat/internal/feed"
)

// Fleet is what hosts have reported to the hub.
type Fleet interface {
	// Hosts are those that have reported, in order of name.
	Hosts() ([]Host, error)
	// Runs gives visit a host's records in order. It may leave out those up to after.
	Runs(host string, after Mark, visit func(history.Record)) error
}

// Host is what one last reported.
type Host struct {
	Name    string
	Classes []string
	// Heard is by the hub's clock.
	Heard  time.Time
	Latest Mark
	Daemon feed.Account
}

// Mark identifies one of a host's runs.
type Mark struct {
	Sequence uint64    `json:"sequence"`
	Started  time.Time `json:"started"`
}

func markOf(run history.Record) Mark { return Mark{run.Sequence, run.Started} }

// follows asks both parts, since a clock can be set back and a sequence can start again.
func (m Mark) follows(other Mark) bool {
	return m.Sequence > other.Sequence || m.Started.After(other.Started)
}

func (m Mark) equal(other Mark) bool {
	return m.Sequence == other.Sequence && m.Started.Equal(other.Started)
}

// runsAfter visits the runs that were stored after a mark.
func runsAfter(fleet Fleet, host string, mark Mark, visit func(history.Record)) error {
	var runs []history.Record
	err := fleet.Runs(host, mark, func(run history.Record) {
		if m := markOf(run); m.equal(mark) {
			runs = nil
		} else if m.follows(mark) {
			runs = append(runs, run)
		}
	})
	if err != nil {
		return fmt.Errorf("the reports of %s: %w", host, err)
	}
	for _, run := range runs {
		visit(run)
	}
	return nil
}

// has also counts the name by which the hub knows the host.
func (h Host) has(class string) bool {
	return class == everyHost || class == classexpr.Canonify(h.Name) || slices.Contains(h.Classes, class)
}

// sight returns what the host's daemon says of an observable.
func (h Host) sight(observable string) (feed.Group, bool) {
	for _, group := range h.Daemon.Groups {
		if slices.Contains(group.Names, observable) {
			return group, true
		}
	}
	return feed.Group{}, false
}

// matching selects nobody by an expression that does not parse, as only a damaged file holds one.
func matching(hosts []Host, expression string) []Host {
	expr, err := classexpr.Parse(expression)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !expr.Holds(h.has) })
}

func byName(hosts []Host) map[string]Host {
	known := make(map[string]Host, len(hosts))
	for _, h := range hosts {
		known[h.Name] = h
	}
	return known
}

func names(hosts []Host) []string {
	all := make([]string, len(hosts))
	for i, h := range hosts {
		all[i] = h.Name
	}
	return all
}

func (r *Rollout) touched() []string { return slices.Sorted(maps.Keys(r.Touched)) }

// some lists the first few names, and counts the rest.
func some(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
