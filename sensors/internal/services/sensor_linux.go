package services

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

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
