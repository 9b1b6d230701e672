package services

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/proc"
)

// listedEach is how many descriptors of one process may be listed for each sample, on average.
const listedEach = 500

// process is what was last read of one. Nothing in it can change unless the process runs.
type process struct {
	pid int32
	// folder is its own in /proc, with a slash.
	folder string
	name   string
	parent int
	// started is the time from boot.
	started time.Duration
	// ended is true for a zombie too. A daemon is neither a kernel thread nor on a terminal.
	ended, daemon bool
	threads       int
	// cpu is its processor time, and used how much of that is new at the latest look.
	cpu, used time.Duration
	// stale is true if it has run since it was measured.
	stale bool
	// memory and io are in bytes. io includes that of the children that it has collected.
	memory, io float64
	hasIO      bool
	// descriptors and their limit are 0 if unknown. rest is how many looks go by before they are listed again.
	descriptors, limit float64
	rest               int
}

func newProcess(procFolder string, pid int32) *process {
	return &process{pid: pid, folder: procFolder + "/" + strconv.Itoa(int(pid)) + "/"}
}

// look reads the process's status, unless it has not run. live says that its clock can be asked.
func (p *process) look(f *files, live bool) {
	cpu, timed := time.Duration(0), false
	if live {
		cpu, timed = proc.CPUTime(p.pid)
	}
	if p.used = 0; timed && cpu == p.cpu && p.threads > 0 {
		return
	}
	stat, err := proc.ParseStat(f.read(p.folder + "stat"))
	// The first thread may end before the others, and is then shown as a zombie.
	if p.ended = err != nil || stat.State == 'Z' && stat.Threads <= 1; p.ended {
		p.threads = 0
		return
	}
	if !timed {
		cpu = time.Duration(stat.Ticks) * proc.Tick
	}
	if started := time.Duration(stat.Started) * proc.Tick; started != p.started || p.threads == 0 {
		*p = process{pid: p.pid, folder: p.folder, started: started, cpu: cpu}
	}
	if p.name != string(stat.Name) {
		p.name = string(stat.Name)
	}
	p.parent, p.threads, p.daemon = stat.Parent, stat.Threads, !stat.KernelThread && stat.Terminal == 0
	p.cpu, p.used, p.stale = cpu, cpu-p.cpu, true
}

// measure reads its descriptors, and its memory and I/O where the cgroup does not count those.
func (p *process) measure(f *files, memory, io, limit bool) {
	if !p.stale {
		return
	}
	p.stale = false
	if memory {
		// The second number is resident pages, and the third those of them that are of files or shared.
		if pages := bytes.Fields(f.read(p.folder + "statm")); len(pages) > 2 {
			resident, _ := number(pages[1])
			shared, _ := number(pages[2])
			p.memory = (resident - shared) * float64(os.Getpagesize())
		}
	}
	if io {
		p.io, p.hasIO = sum(f.read(p.folder+"io"), "read_bytes:", "write_bytes:")
	}
	if before := p.descriptors; p.countDescriptors(f) && (limit || p.descriptors != before || p.limit == 0) {
		p.limit, _ = sum(f.read(p.folder+"limits"), "Max open files")
	}
}

// countDescriptors takes the size of the folder, which is their number since Linux 6.2, or else lists it.
func (p *process) countDescriptors(f *files) bool {
	if p.rest > 0 {
		p.rest, p.stale = p.rest-1, true
		return false
	}
	var stat unix.Stat_t
	if unix.Stat(p.folder+"fd", &stat) == nil && stat.Size > 0 && stat.Blocks == 0 && stat.Mode&unix.S_IWUSR == 0 {
		p.descriptors = float64(stat.Size)
		return true
	}
	fd := open(p.folder + "fd")
	if fd < 0 {
		return false
	}
	defer unix.Close(fd)
	count := 0
	for range f.entries(fd) {
		count++
	}
	p.descriptors, p.rest = float64(count), count/listedEach
	return true
}
