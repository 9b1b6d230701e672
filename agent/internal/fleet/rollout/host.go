package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/runlog"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/exchange/feed"
)

// Host is what one last reported.
type Host = reports.Host

func latest(h Host) reports.Mark { return markOf(h.Run.Record) }

func markOf(run runlog.Record) reports.Mark {
	return reports.Mark{Sequence: run.Sequence, Started: run.Started}
}

// sight returns what the host's daemon says of an observable.
func sight(h Host, observable string) (feed.Group, bool) {
	for _, group := range h.State.Daemon.Groups {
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
	return reports.Select(hosts, expr)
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
