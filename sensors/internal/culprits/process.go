// Package culprits takes the costly look at processes that explains an anomaly. It reads names of
// commands and never a command line, which may hold secrets, and blocks while its process is stuck.
package culprits

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"homeostat/internal/proc"
)

// ticksPerSecond is the unit of processor time in /proc on every architecture that Go supports.
const ticksPerSecond = 100

// process is what /proc says of one process. Its counters run from its start.
type process struct {
	pid, parent, group int
	name               string
	zombie             bool
	// started tells a process from an earlier one with the same ID.
	started  uint64
	resident uint64
	// ticks and diskBytes include the children that it has collected; childFaults is theirs alone.
	ticks, diskBytes, childFaults uint64
	// written is the bytes given to write(2) and its kin, whatever they went to, with its collected children's.
	written              uint64
	threads, descriptors int
	uid                  uint32
	// unit is its container or innermost unit, and service the system's service that it belongs to. Either may be empty.
	unit, service string
}

// procDir reads a /proc into one buffer. It is not safe for concurrent use.
type procDir struct {
	path   string
	buffer [4096]byte
}

func (d *procDir) file(pid int, name string) string { return d.path + "/" + strconv.Itoa(pid) + name }

// read returns the start of a file, valid until the next call. It makes half the system calls of os.ReadFile.
func (d *procDir) read(pid int, name string) ([]byte, error) {
	fd, err := syscall.Open(d.file(pid, name), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	n, err := syscall.Read(fd, d.buffer[:])
	return d.buffer[:max(n, 0)], err
}

func (d *procDir) stat(pid int) (*process, error) {
	text, err := d.read(pid, "/stat")
	if err != nil {
		return nil, err
	}
	return parseStat(pid, text)
}

func parseStat(pid int, text []byte) (*process, error) {
	stat, err := proc.ParseStat(text)
	if err != nil {
		return nil, fmt.Errorf("process %d: %w", pid, err)
	}
	p := &process{
		pid: pid, parent: stat.Parent, group: stat.Group, name: stat.Command(), zombie: stat.State == 'Z', started: stat.Started,
		resident: stat.ResidentPages * uint64(os.Getpagesize()), ticks: stat.Ticks + stat.ChildTicks, childFaults: stat.ChildFaults,
		threads: stat.Threads,
	}
	return p, nil
}

// addOwner reports false if the process has ended.
func (d *procDir) addOwner(p *process) bool {
	var stat syscall.Stat_t
	err := syscall.Stat(d.file(p.pid, ""), &stat)
	p.uid = stat.Uid
	return err == nil
}

// identify adds the owner and the unit. It reports false if the process has ended.
func (d *procDir) identify(p *process) bool {
	if !d.addOwner(p) {
		return false
	}
	if text, err := d.read(p.pid, "/cgroup"); err == nil {
		p.unit, p.service = proc.UnitOf(string(text)), proc.ServiceOf(string(text))
	}
	return true
}

// addDiskBytes reports whether the process's I/O was kept from us.
func (d *procDir) addDiskBytes(p *process) (denied bool) {
	text, err := d.read(p.pid, "/io")
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(":"))
		switch n, _ := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 64); string(key) {
		case "read_bytes", "write_bytes":
			p.diskBytes += n
		case "wchar":
			p.written = n
		}
	}
	return errors.Is(err, os.ErrPermission)
}

// addDescriptors reports whether the process's descriptors were kept from us.
func (d *procDir) addDescriptors(p *process) (denied bool) {
	dir, err := os.Open(d.file(p.pid, "/fd"))
	if err != nil {
		return errors.Is(err, os.ErrPermission)
	}
	defer dir.Close()
	for names, err := dir.Readdirnames(1024); err == nil; names, err = dir.Readdirnames(1024) {
		p.descriptors += len(names)
	}
	return false
}
