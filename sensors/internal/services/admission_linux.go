package services

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"homeostat/internal/series"
	"homeostat/sensors/internal/sensing"
)

// candidate is a service without a place.
type candidate struct {
	id      key
	since   time.Time
	samples int
	// groups and made are as in service.
	groups []*group
	made   map[string]int
	// cgroup is any that it has had, and installed whether it is a unit with a file of its own.
	cgroup    string
	installed bool
	// early is true if it was running when the daemon started. memory is in bytes, as last measured.
	early  bool
	memory float64
}

// admit gives places to the candidates that have earned one, largest first, and returns those for which there is none.
func (s *Sensor) admit(round sensing.Round, m *meter) (leftOut []*candidate) {
	var ready []*candidate
	for id, c := range s.waiting {
		if len(c.groups)+len(c.made) == 0 {
			delete(s.waiting, id)
		} else if s.consider(c, round, m) {
			ready = append(ready, c)
		}
	}
	slices.SortFunc(ready, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.memory, a.memory), cmp.Compare(a.id.name, b.id.name), cmp.Compare(a.id.origin, b.id.origin))
	})
	for _, c := range ready {
		p := s.roster.admit(c.id, c.installed || c.early || m.now.Sub(c.since) >= probation, c.memory, m.now)
		if p == nil {
			leftOut = append(leftOut, c)
			continue
		}
		delete(s.waiting, c.id)
		switch c.id.origin {
		case unit:
			p.Anchor, _ = unitAnchor(round, c.cgroup)
			p.Job = isJob(round, c.cgroup, p.Anchor)
		case container:
			p.Job = slices.ContainsFunc(c.groups, func(g *group) bool { return g.selfDeleting && !g.detached })
		case command: // A daemon is init's child. What cron starts is not.
			p.Job = !c.early && c.groups[0].oldest().parent != 1
		}
		s.services[c.id] = &service{place: p, observables: observablesOf(&p.record), groups: c.groups, made: c.made, since: c.since}
		if c.cgroup != "" {
			s.services[c.id].cgroups = []string{c.cgroup}
		}
	}
	s.dropUnplaced()
	return leftOut
}

// consider reports whether a candidate is ready for a place. An installed unit is at once, even if it
// has come and gone between two samples. Anything else must be seen running twice.
func (s *Sensor) consider(c *candidate, round sensing.Round, m *meter) bool {
	if c.samples++; c.samples == 1 && c.id.origin == unit {
		_, c.installed = unitAnchor(round, c.cgroup)
	}
	if c.samples == 1 && !c.installed && !c.early || isOff(c.id, round.Off) {
		return false
	}
	if c.samples <= 2 || c.samples%stagger == 0 || c.memory < 0 {
		c.memory = -1
		for _, g := range c.groups {
			// A copy, so that the group's first rates are over a whole interval.
			if probed := newGroup(g.cgroup); g.cgroup == "" {
				probed.processes = g.processes
				m.addProcesses(probed, false, true, true, false)
				c.memory = max(c.memory, 0) + probed.memory.value
			} else if m.populated(g.cgroup) {
				m.readMemory(probed)
				probed.close()
				c.memory = max(c.memory, 0) + probed.memory.value
			}
		}
	}
	return c.memory >= 0 || c.installed && len(c.made) > 0
}

func isOff(id key, off series.Globs) bool {
	if len(off) == 0 {
		return false
	}
	o := observablesOf(&record{Label: id.label()})
	return !slices.ContainsFunc(o.all(), func(o series.Observable) bool { return !off.Has(o.Name) })
}

func (s *Sensor) remark(report *sensing.Report, leftOut []*candidate) {
	const named = 3
	if len(leftOut) > 0 {
		var names []string
		for _, c := range leftOut[:min(len(leftOut), named)] {
			names = append(names, c.id.label())
		}
		report.Notef("%d services are left out, of which the largest are %s: the limit is %d, and %d a day of those that have run for under an hour",
			len(leftOut), strings.Join(names, ", "), MaxServices, MaxNewcomers)
	}
}
