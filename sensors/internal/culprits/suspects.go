package culprits

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/exchange/evidence"
)

// topSuspects leaves room for the next when some have been dealt with.
const topSuspects = 4

// usage is by the measures that have a normal. Rates are averages since a process started.
type usage struct{ count, threads, resident, cpu, disk float64 }

func (u usage) by(measure evidence.Measure) float64 {
	switch measure {
	case evidence.Count:
		return u.count
	case evidence.Threads:
		return u.threads
	case evidence.Memory:
		return u.resident
	case evidence.CPU:
		return u.cpu
	case evidence.Disk:
		return u.disk
	default:
		return 0
	}
}

func (p *process) id() evidence.Process { return evidence.Process{PID: p.pid, Started: p.started} }

// uptime is in seconds.
func (d *procDir) uptime() float64 {
	text, _ := os.ReadFile(d.path + "/uptime") // Without it every process counts as young, and so as busier than it was.
	field, _, _ := strings.Cut(string(text), " ")
	seconds, _ := strconv.ParseFloat(field, 64)
	return seconds
}

func (b *Baseline) addUsage(p *process, uptime float64) {
	age := max(1, uptime-float64(p.started)/ticksPerSecond)
	u := usage{1, float64(p.threads), float64(p.resident), float64(p.ticks) * 100 / ticksPerSecond / age, float64(p.diskBytes) / age}
	sum := b.services[p.service]
	b.processes[p.id()] = u
	b.services[p.service] = usage{sum.count + 1, sum.threads + u.threads, sum.resident + u.resident, sum.cpu + u.cpu, sum.disk + u.disk}
}

// leastExcess is what any trouble is taken to amount to, so that the busiest of idle processes is not blamed for what
// the kernel or a neighbour did.
var leastExcess = map[evidence.Measure]float64{
	evidence.Count: 20, evidence.Threads: 20, evidence.Memory: 64 << 20, evidence.CPU: 40, evidence.Disk: 2 << 20,
	evidence.Growth: 64 << 10, evidence.Created: 4,
}

// kin are the processes that are blamed together.
type kin struct {
	name, service string
	uid           uint32
	// group is set only where the trouble is their number, and so nothing else tells them from their namesakes.
	group int
}

// suspects ranks services and commands by how far each is above its own normal. It is nil if that cannot be told.
func (l *Look) suspects(f Focus, values map[*process]float64, normal *Baseline, now time.Time) *evidence.Suspects {
	if f.By == evidence.Growth || f.By == evidence.Created { // All growth is excess.
		normal = new(Baseline)
	}
	least := leastExcess[f.By]
	if least == 0 || normal == nil || l.cut || l.hidden {
		return nil
	}
	gains, families, services := map[*process]float64{}, map[kin][]*process{}, tally{}
	for p, value := range values {
		services[p.service] += value
		if gain := value - normal.processes[p.id()].by(f.By); gain > 0 && f.selects(p.uid == 0, p.zombie) {
			k := kin{name: p.name, service: p.service, uid: p.uid}
			if f.By == evidence.Count {
				k.group = p.group
			}
			gains[p], families[k] = gain, append(families[k], p)
		}
	}
	// A service's new workers are no excess as far as they stand in for old ones.
	for name := range services {
		services[name] -= normal.services[name].by(f.By)
	}
	byKin, byService, excess := []evidence.Suspect{}, []evidence.Suspect{}, 0.0
	for k, members := range families {
		s := suspectOf(k, members, gains)
		s.Excess = min(s.Excess, services[k.service])
		byKin = append(byKin, s)
	}
	for name, gain := range services {
		if excess += max(0, gain); name != "" {
			byService = append(byService, evidence.Suspect{Name: name, Excess: gain})
		}
	}
	rank := func(all []evidence.Suspect) evidence.Ranking {
		all = slices.DeleteFunc(all, func(s evidence.Suspect) bool { return s.Excess <= least/2 })
		slices.SortFunc(all, func(a, b evidence.Suspect) int {
			return cmp.Or(cmp.Compare(b.Excess, a.Excess), cmp.Compare(a.Name, b.Name))
		})
		return evidence.Ranking{Time: now, Excess: max(excess, least), Top: slices.Clone(all[:min(len(all), topSuspects)])}
	}
	return &evidence.Suspects{Units: rank(byService), Processes: rank(byKin)}
}

// suspectOf leaves out the members that have gained little beside the others, and may only share their name.
func suspectOf(k kin, members []*process, gains map[*process]float64) evidence.Suspect {
	s, most := evidence.Suspect{Name: label(k.name), Unit: k.service}, 0.0
	for _, p := range members {
		most = max(most, gains[p])
	}
	slices.SortFunc(members, func(a, b *process) int { return cmp.Or(cmp.Compare(a.started, b.started), a.pid-b.pid) })
	for _, p := range members {
		if gains[p] < most/4 {
			continue
		}
		if s.Excess += gains[p]; len(s.Processes) < evidence.MaxSuspectProcesses {
			s.Processes = append(s.Processes, p.id())
		}
	}
	return s
}
