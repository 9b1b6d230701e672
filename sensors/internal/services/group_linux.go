package services

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/sensors/internal/sensing"
)

// amount is a quantity that the host may not show.
type amount struct {
	value float64
	known bool
}

func some(value float64, known bool) amount { return amount{value, known} }

func (a *amount) add(b amount) {
	if b.known {
		*a = amount{a.value + b.value, true}
	}
}

func (a *amount) raise(b amount) {
	if b.known {
		*a = amount{max(a.value, b.value), true}
	}
}

// usage is what a group uses now. Rates are by the second, and shares from 0 to 1.
type usage struct {
	cpu, memory, io, descriptors, throttled amount
	tasks                                   int
	// memoryLimit is in bytes, or 0 for none.
	memoryLimit float64
}

// group is the processes of one cgroup, or of one command. A cgroup's own counters are used where it has
// them. systemd enables only some controllers by default, so the rest are added up over its processes.
type group struct {
	identity
	// cgroup is empty for a command.
	cgroup    string
	processes []*process
	usage
	// fresh is true if none of its processes was there at the sample before. kills is how many the
	// kernel has made since then, and lost whether any process has gone.
	fresh, lost bool
	kills       float64

	// counter is the file of the cgroup's processor time. The others are open only while it is busy.
	counter                                                    kept
	cpuStat, memoryStat, memoryMax, memoryHigh, events, ioStat kept
	// The totals are in seconds, bytes and events.
	cpuTotal, ioTotal, ioOfProcesses, killTotal, periods, throttles float64
	cpuRate, ioRate                                                 sensing.Rate
	measured                                                        bool
	// sightings counts samples, up to a few.
	sightings int
}

func (g *group) close() {
	g.counter.close()
	g.rest()
}

func (g *group) rest() {
	for _, file := range []*kept{&g.cpuStat, &g.memoryStat, &g.memoryMax, &g.memoryHigh, &g.events, &g.ioStat} {
		file.close()
	}
}

func (g *group) oldest() *process {
	if len(g.processes) == 0 {
		return nil
	}
	return slices.MinFunc(g.processes, func(a, b *process) int { return int(min(max(a.started-b.started, -1), 1)) })
}

// meter measures groups in one sample.
type meter struct {
	*files
	tree  *tree
	disks *disks
	// proc is the folder, and live whether it is this system's.
	proc string
	live bool
	now  time.Time
	// uptime is the time from boot.
	uptime time.Duration
	pids   []int32
}

func (m *meter) settled(p *process) bool { return m.uptime-p.started >= longLived }

// measure reads a group. An idle cgroup costs one read: what has not run has not changed, but for
// its limits, which are read again when thorough.
func (m *meter) measure(g *group, thorough bool) {
	g.kills = 0
	if g.cgroup == "" {
		m.addProcesses(g, true, true, true, thorough)
	} else {
		g.fresh, g.lost = false, false
		before := g.cpuTotal
		counted := m.readCPU(g)
		idle := counted && (g.cpuTotal == before || !g.measured)
		if idle && g.measured && len(g.processes) > 0 && !thorough {
			g.throttled.value = 0
		} else {
			m.list(g)
			m.readThrottling(g)
			if m.addProcesses(g, !counted, !m.readMemory(g), !m.readIO(g), thorough); idle {
				g.rest()
			}
		}
	}
	g.measured, g.cpu = true, some(g.cpuRate.Next(g.cpuTotal, m.now))
	if g.ioTotal >= 0 {
		g.io = some(g.ioRate.Next(g.ioTotal, m.now))
	}
}

func (m *meter) readCPU(g *group) bool {
	var text []byte
	if !m.tree.v2 {
		text = m.keep(&g.counter, m.tree.cpuacct, g.cgroup, "/cpuacct.usage")
	}
	if text == nil {
		text = m.keep(&g.counter, m.tree.unified, g.cgroup, "/cpu.stat")
	}
	if nanoseconds, ok := number(text); ok {
		g.cpuTotal = nanoseconds / 1e9
		return true
	}
	microseconds, ok := sum(text, "usage_usec ")
	if ok {
		g.cpuTotal = microseconds / 1e6
	}
	return ok
}

// list finds the processes of a cgroup, and of those below it.
func (m *meter) list(g *group) {
	m.populated(g.cgroup)
	slices.Sort(m.pids)
	before, now := g.processes, make([]*process, 0, len(m.pids))
	had, kept := len(before), 0
	for _, pid := range slices.Compact(m.pids) {
		for len(before) > 0 && before[0].pid < pid {
			before = before[1:]
		}
		old := len(before) > 0 && before[0].pid == pid
		var p *process
		if old {
			p = before[0]
		} else {
			p = newProcess(m.proc, pid)
		}
		started := p.started
		// One that is hidden from us, or in another PID namespace, still shows that the service runs.
		if p.look(m.files, m.live && pid > 0); old && p.started == started {
			kept++
		}
		now = append(now, p)
	}
	g.processes, g.fresh, g.lost = now, kept == 0 && len(now) > 0, kept < had
}

// populated puts the PIDs of a cgroup into m.pids, and reports whether there are any.
func (m *meter) populated(cgroup string) bool {
	m.pids = m.pids[:0]
	m.listBelow(m.tree.root+cgroup, maxDepth)
	return len(m.pids) > 0
}

func (m *meter) listBelow(folder string, depth int) {
	m.pids = m.appendNumbers(m.pids, folder+"/cgroup.procs")
	var stat unix.Stat_t
	if depth > 0 && unix.Stat(folder, &stat) == nil && stat.Nlink != 2 { // A folder without folders has two links.
		for _, name := range m.folders(folder) {
			m.listBelow(folder+"/"+name, depth-1)
		}
	}
}

func (m *meter) readThrottling(g *group) {
	text := m.keep(&g.cpuStat, m.tree.cpu, g.cgroup, "/cpu.stat")
	periods, _ := sum(text, "nr_periods ")
	throttles, _ := sum(text, "nr_throttled ")
	// Without the controller there is no quota, and so no throttling.
	if g.throttled = some(0, g.measured); periods > g.periods && throttles >= g.throttles {
		g.throttled.value = min(1, (throttles-g.throttles)/(periods-g.periods))
	}
	g.periods, g.throttles = periods, throttles
}

// readMemory leaves out the page cache, which the kernel takes back whenever it needs to.
func (m *meter) readMemory(g *group) bool {
	const noLimit = 1 << 60
	read := func(file *kept, name string) []byte { return m.keep(file, m.tree.memory, g.cgroup, name) }
	text, events := read(&g.memoryStat, "/memory.stat"), "/memory.oom_control"
	if text == nil {
		return false
	}
	if m.tree.v2 {
		g.memory = some(sum(text, "anon ", "shmem ", "kernel_stack ", "pagetables ", "sock ", "slab_unreclaimable "))
		g.memoryLimit, _ = number(read(&g.memoryMax, "/memory.max"))
		if high, ok := number(read(&g.memoryHigh, "/memory.high")); ok && (g.memoryLimit == 0 || high < g.memoryLimit) {
			g.memoryLimit = high
		}
		events = "/memory.events"
	} else {
		g.memory = some(sum(text, "total_rss ", "total_shmem "))
		if g.memoryLimit, _ = number(read(&g.memoryMax, "/memory.limit_in_bytes")); g.memoryLimit > noLimit {
			g.memoryLimit = 0
		}
	}
	kills, _ := sum(read(&g.events, events), "oom_kill ")
	if g.measured {
		g.kills = max(0, kills-g.killTotal)
	}
	g.killTotal = kills
	return true
}

// readIO is for v2 alone, since v1 charges writes through the page cache to nobody.
func (m *meter) readIO(g *group) bool {
	if !m.tree.v2 {
		return false
	}
	text := m.keep(&g.ioStat, m.tree.unified, g.cgroup, "/io.stat")
	if text != nil {
		g.ioTotal = m.disks.traffic(text)
	}
	return text != nil
}

// addProcesses takes tasks and descriptors from the processes, and whatever else is asked for.
func (m *meter) addProcesses(g *group, cpu, memory, io, thorough bool) {
	var used time.Duration
	var memorySum, ioSum amount
	g.tasks, g.descriptors = 0, amount{}
	for _, p := range g.processes {
		p.measure(m.files, memory, io, thorough)
		g.tasks, used = g.tasks+max(p.threads, 1), used+p.used
		memorySum.add(some(p.memory, !p.ended))
		ioSum.add(some(p.io, p.hasIO))
		g.descriptors.raise(some(p.descriptors/p.limit, p.limit > 0))
	}
	if cpu {
		g.cpuTotal += used.Seconds()
	}
	if memory {
		g.memory = memorySum
	}
	if io && ioSum.known {
		g.ioTotal, g.ioOfProcesses = max(g.ioTotal, 0)+max(0, ioSum.value-g.ioOfProcesses), ioSum.value
	}
}

func newGroup(cgroup string) *group { return &group{cgroup: cgroup, ioTotal: -1} }
