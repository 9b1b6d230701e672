package services

import (
	"time"

	"homeostat/internal/proc"
	"homeostat/sensors/internal/sensing"
)

func (s *Sensor) hasUnits() bool {
	for id := range s.services {
		if id.origin == unit {
			return true
		}
	}
	for id := range s.waiting {
		if id.origin == unit {
			return true
		}
	}
	return false
}

// findCgroups hands each cgroup to its service, with those that came and went since the last sample.
func (s *Sensor) findCgroups(round sensing.Round, m *meter) {
	made := s.tree.update(m.files, s.samples%stagger == 1)
	names, before := namer{round: round, files: m.files}, s.cgroups
	s.cgroups = make(map[string]*group, len(before))
	for _, cgroup := range s.tree.paths {
		g := before[cgroup]
		if g == nil {
			g = newGroup(cgroup)
		} else if made[cgroup] > 0 { // Its counters have begun again.
			g.close()
			*g = group{identity: g.identity, cgroup: cgroup, ioTotal: -1, sightings: g.sightings}
		}
		if g.sightings == 0 || g.guessed && g.sightings < namingTries {
			g.identity = names.identify(s.tree.root, cgroup, func() *process {
				probed := newGroup(cgroup)
				m.list(probed)
				return probed.oldest()
			})
			g.unit = proc.UnitOf("0::" + cgroup)
		}
		// A guess makes no new service while a better name may yet be found.
		if g.sightings++; g.name != "" && (!g.guessed || g.sightings >= namingTries || s.services[g.key] != nil) {
			s.assign(g.identity, cgroup, g, made[cgroup], m.now)
		}
		s.cgroups[cgroup] = g
	}
	for cgroup, count := range made {
		if s.cgroups[cgroup] != nil {
			continue
		}
		if g := before[cgroup]; g != nil {
			s.assign(g.identity, cgroup, nil, count, m.now)
		} else {
			s.assign(names.identify(s.tree.root, cgroup, func() *process { return nil }), cgroup, nil, count, m.now)
		}
	}
	for cgroup, g := range before {
		if s.cgroups[cgroup] == nil {
			g.close()
		}
	}
}

func (s *Sensor) findCommands(round sensing.Round, m *meter) error {
	if m.uptime == 0 {
		return nil // There is no /proc, which other sensors report.
	}
	source, err := s.table.Open(round)
	if err != nil {
		return err
	}
	defer source.Close()
	s.commands.update(m, source.Processes())
	for _, g := range s.commands.groups {
		if s.services[g.key] != nil || m.settled(g.oldest()) {
			s.assign(g.identity, "", g, 0, m.now)
		}
	}
	return nil
}

// assign gives a group, which is nil if it has gone again, to its service or candidate.
func (s *Sensor) assign(who identity, cgroup string, g *group, made int, now time.Time) {
	var groups *[]*group
	var counts *map[string]int
	if svc := s.services[who.key]; svc != nil {
		if groups, counts = &svc.groups, &svc.made; cgroup != "" {
			svc.cgroups = append(svc.cgroups, cgroup)
		}
	} else if who.name != "" {
		c := s.waiting[who.key]
		if c == nil {
			c = &candidate{id: who.key, since: now, cgroup: cgroup, early: s.samples <= namingTries && made == 0 && (s.samples == 1 || who.guessed)}
			s.waiting[who.key] = c
		}
		groups, counts = &c.groups, &c.made
	} else {
		return
	}
	if g != nil {
		*groups = append(*groups, g)
	}
	if made > 0 {
		if *counts == nil {
			*counts = map[string]int{}
		}
		(*counts)[who.replica] += made
	}
}
