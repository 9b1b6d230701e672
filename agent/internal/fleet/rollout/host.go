package rollout

import (
	"maps"
	"slices"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/exchange/feed"
)

// Host is what one last reported.
type Host = reports.Host

func latest(h Host) reports.Mark { return reports.MarkOf(h.Run.Record) }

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

func some(names []string) string { return page.Some(names, 8) }
