package procs

import (
	"cmp"
	"slices"
	"strings"

	"homeostat/internal/series"
	"homeostat/sensors/internal/sensing"
)

// heaviestEach is how many commands are kept for each of CPU, memory and I/O.
const heaviestEach = 10

// command is what processes are grouped by.
type command struct{ name, user, unit string }

// group is the processes of one command. top is the usage of the part that pid stands for.
type group struct {
	command
	series.Usage
	count, pid int
	top        series.Usage
	kept       bool
}

// totals adds up usage by command.
type totals struct {
	groups    []*group
	byCommand map[command]*group
}

func (t *totals) add(c command, count, pid int, u series.Usage) {
	g := t.byCommand[c]
	if g == nil {
		if t.byCommand == nil {
			t.byCommand = map[command]*group{}
		}
		g = &group{command: c, pid: pid, top: u}
		t.byCommand[c], t.groups = g, append(t.groups, g)
	}
	g.count, g.CPU, g.Memory, g.IO = g.count+count, g.CPU+u.CPU, g.Memory+u.Memory, g.IO+u.IO
	if cmp.Or(cmp.Compare(u.CPU, g.top.CPU), cmp.Compare(u.Memory, g.top.Memory)) > 0 {
		g.pid, g.top = pid, u
	}
}

// Heaviest adds up commands by service, and returns those that use most CPU, memory or I/O. labels are a sensing.Report's.
func Heaviest(commands []sensing.Command, labels map[string]string) (kept []series.Process) {
	var all totals
	for _, c := range commands {
		all.add(command{c.Name, c.User, serviceOf(c.Unit, labels)}, c.Count, c.PID, c.Usage)
	}
	for _, amount := range []func(*group) float64{
		func(g *group) float64 { return g.CPU }, func(g *group) float64 { return g.Memory }, func(g *group) float64 { return g.IO },
	} {
		slices.SortFunc(all.groups, func(a, b *group) int { return cmp.Or(cmp.Compare(amount(b), amount(a)), cmp.Compare(a.pid, b.pid)) })
		for _, g := range all.groups[:min(len(all.groups), heaviestEach)] {
			if amount(g) > 0 && !g.kept {
				g.kept = true
				kept = append(kept, series.Process{Command: g.name, User: g.user, Service: g.unit, Count: g.count, PID: g.pid, Usage: g.Usage})
			}
		}
	}
	return kept
}

// serviceOf never gives what is new at each start: a container's ID, or the name of a scope, such as a login's.
func serviceOf(unit string, labels map[string]string) string {
	if label := labels[unit]; label != "" {
		return label
	}
	if strings.HasPrefix(unit, "container ") {
		return "container"
	}
	if name, ok := strings.CutSuffix(unit, ".service"); ok {
		return sensing.Plain(name)
	}
	return ""
}
