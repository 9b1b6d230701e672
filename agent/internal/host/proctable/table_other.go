//go:build !linux

package proctable

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Read returns every process that can be seen, by rising PID.
func Read() ([]Process, error) {
	all, err := process.Processes()
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	var table []Process
	for _, source := range all {
		if p, ok := read(source); ok && p.PID > 0 {
			table = append(table, p)
		}
	}
	return table, nil
}

// Running reports whether the process has yet to end.
func Running(id ID) bool {
	p, ok := read(&process.Process{Pid: int32(id.PID)})
	return ok && p.Birth == id.Birth && !p.Zombie()
}

// Self names this process, or is zero if it cannot be seen.
func Self() ID {
	p, _ := read(&process.Process{Pid: int32(os.Getpid())})
	return p.ID
}

// Executable returns the path of a process's program, or "" if that cannot be seen.
func Executable(pid int) string {
	path, _ := (&process.Process{Pid: int32(pid)}).Exe()
	return path
}

// Arguments returns the words of a process's command line, and its working folder, as far as they can be seen.
func Arguments(pid int) (words []string, folder string) {
	p := &process.Process{Pid: int32(pid)}
	words, _ = p.CmdlineSlice()
	folder, _ = p.Cwd()
	return words, folder
}

// read leaves at zero what the system does not tell this user.
func read(source *process.Process) (Process, bool) {
	born, err := source.CreateTime()
	if err != nil {
		return Process{}, false
	}
	p := Process{ID: ID{int(source.Pid), uint64(born)}, Started: time.UnixMilli(born), State: "S"}
	parent, _ := source.Ppid()
	nice, _ := source.Nice()
	threads, _ := source.NumThreads()
	share, _ := source.MemoryPercent()
	p.Parent, p.Nice, p.Threads, p.MemoryShare = int(parent), int(nice), int(threads), float64(share)
	p.Group, _ = syscall.Getpgid(p.PID)
	name, _ := source.Name()
	line, _ := source.Cmdline()
	terminal, _ := source.Terminal()
	p.Command, p.Terminal = cmp.Or(line, "["+name+"]"), cmp.Or(strings.TrimPrefix(terminal, "/"), "?")
	if ids, _ := source.Uids(); len(ids) > 0 {
		p.UID = int(ids[min(1, len(ids)-1)])
	}
	if states, _ := source.Status(); len(states) > 0 {
		letters := map[string]string{process.Running: "R", process.Stop: "T", process.Zombie: "Z", process.Blocked: "D"}
		p.State = cmp.Or(letters[states[0]], "S")
	}
	if memory, err := source.MemoryInfo(); err == nil {
		p.Virtual, p.Resident = int64(memory.VMS/1024), int64(memory.RSS/1024)
	}
	if times, err := source.Times(); err == nil {
		p.CPU = time.Duration((times.User + times.System) * float64(time.Second))
	}
	return p, true
}
