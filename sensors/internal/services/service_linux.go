package services

import (
	"slices"
	"strings"
	"time"

	"homeostat/internal/series"
	"homeostat/sensors/internal/sensing"
)

// service follows one that has a place, through all its groups.
type service struct {
	*place
	observables
	// groups, made and cgroups are of this sample: those that exist, how often each replica's
	// cgroup was made, and every cgroup that it has had since the sample before.
	groups  []*group
	made    map[string]int
	cgroups []string

	// since is when this run of the daemon first found it up without a break, and down counts the samples since it last was.
	since time.Time
	down  int
	// starting is true if a start was counted whose processes are yet to be seen. watched is false in its first sample.
	starting, watched bool
	starts, kills     []event
	// ending, while it is down, is what its manager says of that, if anything.
	ending []string
}

// event is a number of starts of a replica, or of kills with the victim.
type event struct {
	time  time.Time
	count float64
	about string
	// age is in samples.
	age int
}

func recent(events []event, now time.Time) []event {
	return slices.DeleteFunc(events, func(e event) bool { return now.Sub(e.time) >= window })
}

func (s *service) running() bool {
	return slices.ContainsFunc(s.groups, func(g *group) bool { return len(g.processes) > 0 })
}

// countStarts goes by the cgroups that were made. Where a cgroup stays, it goes by processes that are all new.
func (s *service) countStarts(now time.Time) {
	s.starts = slices.DeleteFunc(recent(s.starts, now), func(e event) bool { return e.age >= windowSamples })
	for i := range s.starts {
		s.starts[i].age++
	}
	for replica, count := range s.made {
		s.starts = append(s.starts, event{time: now, count: float64(count), about: replica})
	}
	for _, g := range s.groups {
		if g.fresh && s.watched && !s.starting && s.made[g.replica] == 0 {
			s.starts = append(s.starts, event{time: now, count: 1, about: g.replica})
		}
	}
	s.starting = !s.running() && len(s.groups) > 0 && (s.starting || len(s.made) > 0)
}

// restarts are those of the replica that has started most often, so that a rolling deployment counts once.
func (s *service) restarts() (most float64) {
	byReplica := map[string]float64{}
	for _, e := range s.starts {
		byReplica[e.about] += e.count
		most = max(most, byReplica[e.about])
	}
	return most
}

// countKills takes the kernel's records that are about this service, and whatever more its cgroups have counted.
func (s *service) countKills(logged []kill, now time.Time) {
	s.kills = recent(s.kills, now)
	counted, struck := 0.0, len(s.made) > 0 || s.down == 1
	for _, g := range s.groups {
		counted, struck = counted+g.kills, struck || g.kills > 0 || g.lost
	}
	for _, k := range logged {
		// A container that runs an init may have a service of the same name, so ours must have been struck too.
		if k.owner == s || k.owner == nil && struck && (s.Origin == command && k.name == s.Name ||
			slices.ContainsFunc(s.cgroups, func(cgroup string) bool { return strings.Contains(k.cgroup+"/", cgroup+"/") })) {
			s.kills, counted = append(s.kills, event{time: now, count: 1, about: k.String()}), counted-1
		}
	}
	if counted > 0 {
		s.kills = append(s.kills, event{time: now, count: counted})
	}
}

func (s *service) killReading() series.Reading {
	reading := s.oom.Is(0)
	for i, e := range s.kills {
		if reading.Value += e.count; e.about != "" && i >= len(s.kills)-series.MaxDetails {
			reading.Details = append(reading.Details, e.about)
		}
	}
	return reading
}

// mayBeRestarting is true in the first sample without it, if that is likely to have fallen into a restart.
// A unit's takes a moment, and a container's some seconds.
func (s *service) mayBeRestarting(round sensing.Round) bool {
	const longInterval = 10 * time.Second
	return s.down == 1 && (s.Origin == container || round.Budget < longInterval || len(s.made) > 0 || !s.watched)
}

// report adds the readings. One that is down has only those that tell what became of it.
func (s *service) report(report *sensing.Report, round sensing.Round, hostMemory float64) {
	report.Add(s.up.IsIf(float64(1-min(s.down, 1)), !s.mayBeRestarting(round)).With(s.ending...), s.observables.restarts.Is(s.restarts()), s.killReading())
	if s.memory = 0; s.down > 0 {
		return
	}
	var total usage
	limited := true
	for _, g := range s.groups {
		if len(g.processes) == 0 {
			continue
		}
		total.cpu.add(g.cpu)
		total.memory.add(g.memory)
		total.io.add(g.io)
		total.descriptors.raise(g.descriptors)
		total.throttled.raise(g.throttled)
		total.tasks, total.memoryLimit, limited = total.tasks+g.tasks, total.memoryLimit+g.memoryLimit, limited && g.memoryLimit > 0
	}
	// Without a limit of its own, it can have what the host has.
	if s.memory, s.mem.RunsOut = total.memory.value, (series.Bound{}); !limited {
		s.mem.LimitAbove, total.memoryLimit = nil, hostMemory
	} else if limit := nearLimit * total.memoryLimit; s.mem.LimitAbove == nil || *s.mem.LimitAbove != limit {
		s.mem.LimitAbove = &limit
	}
	if total.memoryLimit > 0 {
		s.mem.RunsOut = series.Bound{Direction: "high", At: total.memoryLimit}
	}
	report.Add(s.cpu.IsIf(100*total.cpu.value, total.cpu.known), s.mem.IsIf(total.memory.value, total.memory.known), s.tasks.Is(float64(total.tasks)))
	// What the daemon's user may not see is absent, and not unknown for ever.
	if slices.ContainsFunc(s.groups, func(g *group) bool { return g.ioTotal >= 0 }) {
		report.Add(s.io.IsIf(total.io.value, total.io.known))
	}
	if total.descriptors.known {
		report.Add(s.fds.Is(100 * total.descriptors.value))
	}
	if s.Origin != command {
		report.Add(s.throttled.IsIf(100*total.throttled.value, total.throttled.known))
	}
}
