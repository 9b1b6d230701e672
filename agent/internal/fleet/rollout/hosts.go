package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/runlog"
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

// Fleet is what hosts have reported to the hub.
type Fleet interface {
	// Hosts are those that have reported, in order of name. One that has not for silentAfter is silent.
	Hosts() (hosts []Host, silentAfter time.Duration, err error)
	// Runs gives visit the records of a host's policy, in order. It may leave out those before from.
	Runs(host string, from reports.Mark, visit func(runlog.Record))
	// Repairs gives it all those that changed something, and perhaps others.
	Repairs(host string, visit func(runlog.Record))
}

// Reports is the Fleet of a hub's state folder.
type Reports struct {
	Store *reports.Store
	Trust *identity.Store
	// Warn is told of reports that cannot be read. The rest are used.
	Warn func(error)
}

// Hosts implements Fleet.
func (r Reports) Hosts() ([]Host, time.Duration, error) {
	silentAfter := reports.DefaultSilence
	if settings, err := r.Store.Settings(); err == nil {
		silentAfter = settings.SilentAfter
	}
	all, err := r.Store.Hosts(r.Trust, r.Warn)
	hosts := make([]Host, 0, len(all))
	for _, h := range all {
		if !h.Heard.IsZero() {
			hosts = append(hosts, h)
		}
	}
	return hosts, silentAfter, err
}

// Runs implements Fleet.
func (r Reports) Runs(host string, from reports.Mark, visit func(runlog.Record)) {
	r.read(host, visit, func(key identity.Fingerprint, each func(runlog.Record)) error {
		return r.Store.RecordsFrom(key, from, each)
	})
}

// Repairs implements Fleet.
func (r Reports) Repairs(host string, visit func(runlog.Record)) {
	r.read(host, visit, r.Store.Repairs)
}

func (r Reports) read(host string, visit func(runlog.Record), records func(identity.Fingerprint, func(runlog.Record)) error) {
	peer, err := r.Trust.Find(host)
	var status reports.Status
	if err == nil {
		status, err = r.Store.Status(peer.Fingerprint)
	}
	if err == nil {
		err = records(peer.Fingerprint, func(run runlog.Record) {
			if run.Policy == status.Run.Policy {
				visit(run)
			}
		})
	}
	if err != nil {
		r.Warn(fmt.Errorf("the reports of %s: %w", host, err))
	}
}

// runsAfter returns the runs that were stored after a mark. If its record is gone, either part of
// the mark will do, since a clock can be set back and a sequence can start again.
func runsAfter(f Fleet, host string, mark reports.Mark) (runs []runlog.Record) {
	found := false
	f.Runs(host, mark, func(run runlog.Record) {
		switch {
		case reports.MarkOf(run).Is(mark):
			runs, found = nil, true
		case found || run.Sequence > mark.Sequence || run.Started.After(mark.Started):
			runs = append(runs, run)
		}
	})
	return runs
}
