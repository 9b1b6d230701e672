package procs

import (
	"bytes"
	"context"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/proc"
	"homeostat/internal/series"
	"homeostat/sensors/internal/sensing"
)

const (
	// largeProcess is the resident size from which one that never runs is still read now and then, as it may be swapped out.
	largeProcess = 8 << 20
	maxUserNames = 4096
	// maxAncestors ends a walk through parents, which stale readings could make a circle.
	maxAncestors = 64
)

// heaviest finds what each command uses, for [Heaviest]. It asks every process's clock, and reads only those that have run.
type heaviest struct {
	table     *Table
	processes map[int32]*tracked
	sampled   time.Time
	// late are those that ended in the last sample, with what no parent had collected of their work by then.
	late  []*tracked
	users map[uint32]string
}

// tracked is what was last read of one process.
type tracked struct {
	command
	parent   int32
	started  uint64
	resident uint64
	// cpu is its own, and childCPU that of the children that it has collected. io is in bytes, and has both.
	cpu, childCPU time.Duration
	io            uint64
	// The new amounts are those since the last sample.
	newCPU, newChildCPU time.Duration
	newIO               uint64
	// seen is the number of the latest round that had it, and looks counts its readings.
	seen, looks uint64
}

// NewHeaviest returns a sensor that has no observables, and reports processes from its second sample on.
func NewHeaviest(table *Table) sensing.Sensor {
	return &heaviest{table: table, processes: map[int32]*tracked{}, users: map[uint32]string{}}
}

// Observables implements sensing.Sensor.
func (*heaviest) Observables() []series.Observable { return nil }

// Read implements sensing.Sensor.
func (h *heaviest) Read(_ context.Context, round sensing.Round) (report sensing.Report, _ error) {
	source, err := h.table.Open(round)
	if err != nil {
		return report, nil //nolint:nilerr // The sensor that counts processes reports it.
	}
	defer source.Close()
	now := round.Now()
	var ended []*tracked
	for i, listed := range source.processes {
		before := h.processes[listed.PID]
		p := h.look(source, round, listed.PID, source.cpuOf(i), before)
		if p == nil {
			continue
		}
		if p != before && before != nil {
			ended = append(ended, before) // Its number has been used again.
		}
		if p.seen = round.Number; p != before {
			h.processes[listed.PID] = p
		}
	}
	for _, p := range h.processes {
		if p.seen != round.Number {
			ended = append(ended, p)
		}
	}
	for _, p := range slices.Concat(h.late, ended) {
		h.discount(p, round.Number)
	}
	if len(ended) > 0 {
		maps.DeleteFunc(h.processes, func(_ int32, p *tracked) bool { return p.seen != round.Number })
	}
	if elapsed := now.Sub(h.sampled); !h.sampled.IsZero() && elapsed > 0 {
		report.Commands = h.commands(elapsed)
	}
	h.sampled, h.late = now, ended
	return report, nil
}

// look brings p up to date. It returns a new one for a new process, and nil if the process has ended.
func (h *heaviest) look(source *Source, round sensing.Round, pid int32, cpu time.Duration, p *tracked) *tracked {
	timed := cpu != unknownCPU
	if p != nil {
		p.newCPU, p.newChildCPU, p.newIO = 0, 0, 0
		orphaned := p.parent != 0 && h.processes[p.parent] == nil
		if timed && cpu == p.cpu && (p.resident < largeProcess || !due(pid, round.Number)) && !orphaned {
			return p
		}
	}
	text, _ := source.read(pid, "/stat")
	stat, err := proc.ParseStat(text)
	if err != nil {
		return nil
	}
	if !timed {
		cpu = time.Duration(stat.Ticks) * proc.Tick
	}
	if p == nil || p.started != stat.Started {
		p = &tracked{started: stat.Started}
	}
	if p.parent = int32(stat.Parent); h.processes[p.parent] == nil && source.Restricted() {
		p.parent = 0 // It is hidden, and not gone.
	}
	childCPU, name := time.Duration(stat.ChildTicks)*proc.Tick, stat.Command()
	p.newCPU, p.newChildCPU = max(0, cpu-p.cpu), max(0, childCPU-p.childCPU)
	p.cpu, p.childCPU, p.resident = cpu, childCPU, stat.ResidentPages*uint64(os.Getpagesize())
	if io := diskBytes(source, pid); io > p.io {
		p.newIO, p.io = io-p.io, io
	}
	// A young process may yet change its user or be moved to its service.
	if p.looks++; p.looks <= 2 || name != p.name || due(pid, round.Number) {
		uid, err := source.owner(pid)
		if err != nil {
			return nil
		}
		cgroups, _ := source.read(pid, "/cgroup")
		p.command = command{name, h.userName(uid), strings.Clone(proc.UnitOf(string(cgroups)))}
	}
	return p
}

// diskBytes is zero for a process whose I/O is kept from us.
func diskBytes(source *Source, pid int32) (total uint64) {
	text, _ := source.read(pid, "/io")
	for line := range bytes.Lines(text) {
		if key, value, _ := bytes.Cut(line, []byte(":")); string(key) == "read_bytes" || string(key) == "write_bytes" {
			n, _ := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 64)
			total += n
		}
	}
	return total
}

// discount keeps the work of a process that has ended from being counted twice. The kernel adds all of it to whichever
// ancestor collects it, where only what was done since the last sample is new.
func (h *heaviest) discount(ended *tracked, round uint64) {
	ended.cpu, ended.childCPU = ended.cpu+ended.childCPU, 0
	ancestor := h.processes[ended.parent]
	for left := maxAncestors; ancestor != nil && left > 0; left-- {
		if ancestor.seen == round {
			cpu, io := min(ended.cpu, ancestor.newChildCPU), min(ended.io, ancestor.newIO)
			ended.cpu, ancestor.newChildCPU = ended.cpu-cpu, ancestor.newChildCPU-cpu
			ended.io, ancestor.newIO = ended.io-io, ancestor.newIO-io
		}
		ancestor = h.processes[ancestor.parent]
	}
}

func (h *heaviest) commands(elapsed time.Duration) []sensing.Command {
	var all totals
	for pid, p := range h.processes {
		all.add(p.command, 1, int(pid), series.Usage{
			CPU: 100 * (p.newCPU + p.newChildCPU).Seconds() / elapsed.Seconds(), Memory: float64(p.resident), IO: float64(p.newIO) / elapsed.Seconds(),
		})
	}
	commands := make([]sensing.Command, len(all.groups))
	for i, g := range all.groups {
		commands[i] = sensing.Command{Name: g.name, User: g.user, Unit: g.unit, Count: g.count, PID: g.pid, Usage: g.Usage}
	}
	return commands
}

// userName is the number of a user who has no name.
func (h *heaviest) userName(uid uint32) string {
	if h.users[uid] == "" {
		if len(h.users) >= maxUserNames {
			clear(h.users)
		}
		h.users[uid] = strconv.FormatUint(uint64(uid), 10)
		if account, err := user.LookupId(h.users[uid]); err == nil && account.Username != "" {
			h.users[uid] = account.Username
		}
	}
	return h.users[uid]
}
