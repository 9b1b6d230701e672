package services

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/internal/proc"
	"homeostat/internal/series"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

const (
	// stagger is the number of samples over which everything is read again, whether or not it seems to have changed.
	stagger = 16
	// namingTries is in how many samples a container's name is looked for. A runtime may write it just after the start.
	namingTries = 3
	// longestJob is how long something can run and still be taken for a job.
	longestJob = 24 * time.Hour
)

// Sensor measures each service that has a place in its roster.
type Sensor struct {
	table  *procs.Table
	roster roster
	file   *rosterFile

	files    files
	tree     *tree
	disks    *disks
	log      killLog
	cgroups  map[string]*group
	commands commands
	services map[key]*service
	// waiting are the services that exist and have no place.
	waiting map[key]*candidate
	samples uint64
	// readings are used in turn, since a late report may be read while the next is being made.
	readings [2][]series.Reading
}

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

// New returns a sensor that lists processes through table.
func New(table *procs.Table) *Sensor {
	return &Sensor{table: table, cgroups: map[string]*group{}, services: map[key]*service{}, waiting: map[key]*candidate{}}
}

// Observables implements sensing.Sensor. An asterisk stands for each service's label.
func (*Sensor) Observables() []series.Observable {
	return new(observablesOf(&record{Name: "A service", Label: "*", Established: true})).all()
}

// Close releases the files that it keeps open.
func (s *Sensor) Close() error {
	if s.tree != nil {
		s.tree.close()
	}
	for _, g := range s.cgroups {
		g.close()
	}
	return s.log.Close()
}

// Read implements sensing.Sensor.
func (s *Sensor) Read(ctx context.Context, round sensing.Round) (sensing.Report, error) {
	if s.samples++; s.tree == nil {
		s.roster, s.file = loadRoster(round.StateDir)
		s.tree, s.disks = newTree(round.Path("sys/fs/cgroup")), newDisks(round.Path("sys/dev/block"))
	}
	m := &meter{files: &s.files, tree: s.tree, disks: s.disks, proc: round.Path("proc"), live: round.Live(), now: round.Now()}
	seconds, _ := number(m.read(m.proc + "/uptime"))
	m.uptime = time.Duration(seconds) * time.Second

	kills := s.log.read(round, s.services) // While their victims are still listed.
	s.begin(m.now)
	s.findCgroups(round, m)
	byCommand := !s.hasUnits()
	if byCommand {
		if err := s.findCommands(round, m); err != nil {
			return sensing.Report{}, err
		}
	} else {
		s.commands = commands{}
	}
	leftOut := s.admit(round, m)

	report := sensing.Report{Readings: slices.Grow(s.readings[s.samples%2][:0], 9*len(s.services)), Labels: s.labels()}
	all := slices.SortedFunc(maps.Values(s.services), func(a, b *service) int { return cmp.Compare(a.Label, b.Label) })
	for i, svc := range all {
		for _, g := range svc.groups {
			m.measure(g, s.due(i))
		}
	}
	kibibytes, _ := sum(m.read(m.proc+"/meminfo"), "MemTotal:")
	kills = append(kills, s.log.read(round, s.services)...) // Those that the counters may have seen meanwhile.
	for i, svc := range all {
		if s.follow(svc, round, m.now, i); svc.Origin == command && !byCommand {
			svc.removed = true
		}
		svc.countKills(kills, m.now)
	}
	explainEndings(ctx, round, all)
	for _, svc := range all {
		if !svc.removed || len(svc.kills) > 0 {
			svc.report(&report, round, 1024*kibibytes)
		}
		svc.watched = true
	}
	if s.file.damaged && s.samples == 1 {
		report.Problemf("services.json was damaged, so a service that is down now is not missed")
	}
	if err := s.file.save(s.roster); err != nil {
		report.Notef("services.json is not being saved, so a service that is down at the next start may not be missed")
		report.Detail = err.Error()
	}
	s.remark(&report, leftOut)
	s.readings[s.samples%2] = report.Readings
	return report, nil
}

// labels has, for a service without a place, the label that it would be given first.
func (s *Sensor) labels() map[string]string {
	labels := make(map[string]string, len(s.cgroups))
	for _, g := range s.cgroups {
		if svc := s.services[g.key]; svc != nil {
			labels[g.unit] = svc.Label
		} else if g.name != "" {
			labels[g.unit] = g.label()
		}
	}
	delete(labels, "") // That of processes in no unit.
	return labels
}

func (s *Sensor) due(index int) bool { return (s.samples+uint64(index))%stagger == 0 }

// begin gives each place its service, and clears what belongs to one sample.
func (s *Sensor) begin(now time.Time) {
	s.roster.expire(now)
	s.dropUnplaced()
	for id, p := range s.roster {
		if s.services[id] == nil {
			s.services[id] = &service{place: p, observables: observablesOf(&p.record)}
		}
	}
	for _, svc := range s.services {
		svc.cgroups = svc.cgroups[:0]
		for _, g := range svc.groups {
			if g.cgroup != "" {
				svc.cgroups = append(svc.cgroups, g.cgroup)
			}
		}
		svc.groups, svc.made = svc.groups[:0], nil
	}
	for _, c := range s.waiting {
		c.groups, c.made = c.groups[:0], nil
	}
}

func (s *Sensor) dropUnplaced() {
	maps.DeleteFunc(s.services, func(id key, _ *service) bool { return s.roster[id] == nil })
}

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

// follow notes whether a service runs, and if not, whether it has been removed.
func (s *Sensor) follow(svc *service, round sensing.Round, now time.Time, index int) {
	svc.countStarts(now)
	if !svc.running() {
		if svc.down++; len(svc.made) > 0 {
			svc.LastUp = hourOf(now)
		}
		if svc.since = (time.Time{}); svc.down <= 2 || s.due(index) || len(svc.made) > 0 {
			// Nothing says whether a newcomer without an anchor was meant to end, so it is soon given up.
			svc.removed = svc.Anchor != "" && !anchored(round, svc.Anchor) || svc.Anchor == "" && !svc.Established && now.Sub(svc.LastUp) > 2*probation
		}
		return
	}
	before, returned := svc.record, svc.down > 0 || !svc.watched || len(svc.made) > 0
	svc.down, svc.removed, svc.LastUp, svc.since = 0, false, hourOf(now), cmp.Or(svc.since, now)
	if newest := svc.groups[len(svc.groups)-1]; svc.Origin != unit {
		// The files of a container that deletes itself go whether or not it was meant to end. A job was.
		if svc.Anchor = newest.anchor; newest.selfDeleting && !svc.Job {
			svc.Anchor = ""
		}
	} else if returned || (s.samples+uint64(index))%(stagger*stagger) == 0 {
		svc.Anchor, _ = unitAnchor(round, newest.cgroup)
		svc.Job = isJob(round, newest.cgroup, svc.Anchor)
	}
	svc.Established, svc.Job = svc.Established || now.Sub(svc.since) >= probation, svc.Job && now.Sub(svc.since) < longestJob
	if svc.Established != before.Established || svc.Job != before.Job {
		svc.observables = observablesOf(&svc.record)
	}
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
