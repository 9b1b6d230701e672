package services

import (
	"path"
	"strings"
	"time"

	"homeostat/sensors/internal/procs"
)

// longLived is how old a process must be for its command to count as a service.
const longLived = time.Minute

// commands groups the processes of a host whose services have no cgroups.
type commands struct {
	// known is in order of PID, as a listing is.
	known, spare []listed
	groups       map[string]*group
}

type listed struct {
	procs.Process
	*process
	// foreign is true for a kernel thread, a process on a terminal, and one in a container.
	foreign bool
	// group is the one that it was in at the sample before.
	group *group
}

// update sorts the processes into groups.
func (c *commands) update(m *meter, listing []procs.Process) {
	if c.groups == nil {
		c.groups = map[string]*group{}
	}
	had := make(map[*group]int, len(c.groups))
	for _, g := range c.groups {
		had[g], g.processes, g.fresh = len(g.processes), g.processes[:0], true
	}
	before, now := c.known, c.spare[:0]
	for _, entry := range listing {
		for len(before) > 0 && before[0].PID < entry.PID {
			before = before[1:]
		}
		if len(before) > 0 && before[0].Process == entry {
			now = append(now, before[0])
		} else {
			now = append(now, listed{Process: entry, process: newProcess(m.proc, entry.PID), foreign: len(m.tree.paths) > 0 && inContainer(m, entry.PID)})
		}
		l := &now[len(now)-1]
		if was := l.group; c.place(m, l) && l.group == was {
			had[was], was.fresh = had[was]-1, false
		}
	}
	c.known, c.spare = now, c.known
	for name, g := range c.groups {
		if g.lost = had[g] > 0; len(g.processes) == 0 {
			delete(c.groups, name)
		}
	}
}

// place puts a process into the group of its command, and reports whether it has one.
func (c *commands) place(m *meter, l *listed) bool {
	if l.group = nil; l.foreign {
		return false
	}
	if l.look(m.files, m.live); l.ended || !l.daemon {
		l.foreign = !l.ended && m.settled(l.process) // A daemon may be started from a terminal, which it then leaves.
		return false
	}
	if l.group = c.groups[l.name]; l.group == nil {
		l.group = newGroup("")
		l.group.key, l.group.fresh, c.groups[l.name] = key{command, l.name}, true, l.group
	}
	l.group.processes = append(l.group.processes, l.process)
	return true
}

func inContainer(m *meter, pid int32) bool {
	for line := range strings.Lines(string(m.read(newProcess(m.proc, pid).folder + "cgroup"))) {
		for cgroup := strings.TrimSpace(line[max(0, strings.IndexByte(line, '/')):]); len(cgroup) > 1; cgroup = path.Dir(cgroup) {
			if isService(cgroup) {
				return true
			}
		}
	}
	return false
}
