package culprits

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
)

// How many of each are kept, and how many bytes of a name.
const (
	topCommands = 8
	topOthers   = 5
	maxLabel    = 80
	// leastChildren must be caught for a command to count as forking. A shell script passes it; cron does not.
	leastChildren = 3
)

// Focus says which processes matter to an observable, and what to rank them by.
type Focus struct {
	By   evidence.Measure
	Only Kind
	// On, if it is a mount or a disk, leaves out the processes that do not use it.
	On series.Subject
}

func (f Focus) onStorage() bool { return f.On.Kind == series.Mount || f.On.Kind == series.Disk }

// Kind selects processes. The zero value is all.
type Kind int

// The kinds.
const (
	OfRoot Kind = iota + 1
	OfOthers
	Zombies
)

func (f Focus) selects(root, zombie bool) bool {
	return f.Only == 0 || f.Only == OfRoot && root || f.Only == OfOthers && !root || f.Only == Zombies && zombie
}

// Rank reports on the look for one focus. normal may be nil.
func (l *Look) Rank(f Focus, normal *Baseline, now time.Time) *evidence.Processes {
	report := &evidence.Processes{Time: now, By: f.By, ForksPerSecond: l.forksPerSecond, Unseen: l.unseen(f)}
	commands, users, units, parents := tally{}, tally{}, tally{}, map[string]tally{}
	var values map[*process]float64
	if f.onStorage() {
		report.On, values = plaintext.Safe(f.On.Name), l.files.values(l, f)
	} else {
		values = l.values(f.By)
	}
	for p, value := range values {
		if !f.selects(p.uid == 0, p.zombie) {
			continue
		}
		report.Total += value
		name := label(p.name)
		commands[name] += value
		users[strconv.FormatUint(uint64(p.uid), 10)] += value
		if p.unit != "" {
			units[label(p.unit)] += value
		}
		if parent := l.first[p.parent]; parent != nil && parent.name != p.name {
			if parents[name] == nil {
				parents[name] = tally{}
			}
			parents[name][label(parent.name)] += value
		}
	}
	report.Commands, report.Users, report.Units = commands.top(topCommands), users.top(topOthers), units.top(topOthers)
	for i, command := range report.Commands {
		if top := parents[command.Name].top(1); len(top) > 0 {
			report.Commands[i].Parent = top[0].Name
		}
	}
	for i, owner := range report.Users {
		if account, err := user.LookupId(owner.Name); err == nil {
			report.Users[i].Name = label(account.Username)
		}
	}
	if f.By == evidence.Count || f.By == evidence.Threads || f.By == evidence.CPU {
		report.Forkers = l.forkers()
	}
	report.Suspects = l.suspects(f, values, normal, now)
	if f.onStorage() {
		l.files.describe(report, l, f)
	} else if normal != nil && !l.cut {
		report.Normal, report.Changes = normal.Time, normal.changes(l.first, f)
	}
	return report
}

// values measures each process. Counts and sizes are from the first reading, which is nearer the sample.
func (l *Look) values(by evidence.Measure) map[*process]float64 {
	values, scale := map[*process]float64{}, 1/l.span.Seconds()
	switch by {
	case evidence.CPU:
		values, scale = l.rise(func(p *process) uint64 { return p.ticks }), scale*100/ticksPerSecond
	case evidence.Disk:
		values = l.rise(func(p *process) uint64 { return p.diskBytes })
	default:
		for _, p := range l.first {
			if size := p.size(by); size > 0 {
				values[p] = size
			}
		}
		return values
	}
	for p := range values {
		values[p] *= scale
	}
	return values
}

func (p *process) size(by evidence.Measure) float64 {
	switch by {
	case evidence.Count:
		return 1
	case evidence.Threads:
		return float64(p.threads)
	case evidence.Descriptors:
		return float64(p.descriptors)
	default:
		return float64(p.resident)
	}
}

// forkers ranks the commands that started children during the look. One whose children were all
// too quick to catch still shows, by the page faults that it inherited from them.
func (l *Look) forkers() []evidence.Share {
	const faultsOfManyChildren = 2000
	caught := tally{}
	for _, child := range l.newcomers {
		if parent := l.forker(child); parent != nil {
			caught[label(parent.name)]++
		}
	}
	busy := map[string]bool{}
	for p, faults := range l.rise(func(p *process) uint64 { return p.childFaults }) {
		if faults >= faultsOfManyChildren && l.first.same(p) != nil {
			busy[label(p.name)] = true
			caught[label(p.name)] += 0
		}
	}
	for name, children := range caught {
		if children < leastChildren && !busy[name] {
			delete(caught, name)
		}
	}
	return caught.top(topOthers)
}

func (l *Look) unseen(f Focus) (notes []string) {
	if l.hidden {
		notes = append(notes, "other users' processes, which /proc hides; add the daemon's user to the group in its gid= option")
	}
	what := map[evidence.Measure]string{
		evidence.Disk: "disk I/O", evidence.Growth: "open files", evidence.Created: "open files", evidence.Descriptors: "descriptors",
	}[f.By]
	if what != "" && l.denied > 0 {
		notes = append(notes, fmt.Sprintf("the %s of %d processes; that needs root, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH", what, l.denied))
	}
	if l.cut {
		notes = append(notes, fmt.Sprintf("processes after the first %d, for lack of time or room", len(l.first)))
	}
	return notes
}

// label makes a name from the host short, and safe wherever it is shown.
func label(name string) string { return plaintext.Safe(name[:min(len(name), maxLabel)]) }

type tally map[string]float64

func (t tally) top(n int) []evidence.Share {
	shares := make([]evidence.Share, 0, len(t))
	for name, value := range t {
		shares = append(shares, evidence.Share{Name: name, Value: value})
	}
	slices.SortFunc(shares, func(a, b evidence.Share) int {
		return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name))
	})
	return slices.Clone(shares[:min(n, len(shares))])
}
