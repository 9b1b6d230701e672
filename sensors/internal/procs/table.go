package procs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"homeostat/sensors/internal/sensing"
)

// Table lets the sensors of one round share one listing of processes, and one reading
// of their names. The zero value is ready, and safe for concurrent use.
type Table struct {
	mutex       sync.Mutex
	listed      listing
	listedRound uint64
	naming      sync.Mutex
	names       map[string][]Process
	// longNames are what fullNames gave for the few processes that it was asked about.
	longNames  map[Process][]string
	namesRound uint64
}

// listing is the processes of one round, in order of PID. It is shared among sensors, and must not be changed.
type listing struct {
	processes []Process
	// cpu has the processor time of each, or unknownCPU. It is nil where clocks cannot be asked.
	cpu []time.Duration
	// forks is how many tasks the host had ever started, and lastPID the newest, just before the listing.
	forks   uint64
	lastPID int32
}

const unknownCPU time.Duration = -1

// cpuOf takes a place in the listing.
func (l *listing) cpuOf(i int) time.Duration {
	if l.cpu == nil {
		return unknownCPU
	}
	return l.cpu[i]
}

// state is what is read of one process. The name is valid until the next is read.
type state struct {
	name   []byte
	zombie bool
	// waiting is true in uninterruptible sleep.
	waiting bool
}

// Open returns this round's processes. The caller closes the source.
func (t *Table) Open(round sensing.Round) (*Source, error) {
	source, err := openSource(round)
	if err != nil {
		return nil, sensing.Failf("cannot list processes", "%w; check that /proc is mounted", err)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.listed.processes == nil || t.listedRound < round.Number {
		listed, err := source.list(round, t.listed)
		if err == nil && len(listed.processes) == 0 {
			err = errors.New("none found")
		}
		if err != nil {
			source.Close()
			return nil, sensing.Failf("cannot list processes", "%w; check that /proc is mounted", err)
		}
		t.listed, t.listedRound = listed, round.Number
	}
	source.listing = t.listed
	return source, nil
}

// Processes returns the listing, in order of PID. It is shared, and must not be changed.
func (s *Source) Processes() []Process { return s.processes }

// Named counts the living processes with this name, and reports whether some are hidden.
func (t *Table) Named(round sensing.Round, name string) (count int, restricted bool, err error) {
	source, err := t.Open(round)
	if err != nil {
		return 0, false, err
	}
	defer source.Close()
	names, err := t.byName(source, round.Number)
	count = len(names[name])
	if len(name) > keptNameLength {
		for _, process := range names[name[:keptNameLength]] {
			if mayBeCalled(name, t.fullNames(source, process)) {
				count++
			}
		}
	}
	return count, source.Restricted(), err
}

// fullNames gives what it gave before for a process that is waiting in the kernel, whose command line could block the reader.
func (t *Table) fullNames(source *Source, process Process) []string {
	if state, err := source.state(process.PID); err == nil && !state.waiting {
		names := source.fullNames(process.PID)
		t.naming.Lock()
		t.longNames[process] = names
		t.naming.Unlock()
	}
	t.naming.Lock()
	defer t.naming.Unlock()
	return t.longNames[process]
}

// mayBeCalled judges a process whose short name is the start of name, by the names of its program.
// One that shows no longer form of the short name has chosen that itself, and counts.
func mayBeCalled(name string, paths []string) bool {
	other := false
	for _, path := range paths {
		full := filepath.Base(path)
		if full == name {
			return true
		}
		other = other || strings.HasPrefix(full, name[:keptNameLength])
	}
	return !other
}

// byName gives the living processes by the names that the kernel keeps.
func (t *Table) byName(source *Source, round uint64) (map[string][]Process, error) {
	t.naming.Lock()
	defer t.naming.Unlock()
	if t.names == nil || t.namesRound < round {
		names, long := make(map[string][]Process, len(t.names)), map[Process][]string{}
		for _, process := range source.processes {
			state, err := source.state(process.PID)
			if err != nil && !OutOfSight(err) {
				return nil, err
			}
			if err == nil && !state.zombie {
				names[string(state.name)] = append(names[string(state.name)], process)
			}
			if known, ok := t.longNames[process]; ok {
				long[process] = known
			}
		}
		t.names, t.longNames, t.namesRound = names, long, round
	}
	return t.names, nil
}

// OutOfSight reports whether err only means that a process has ended or is not ours to see.
func OutOfSight(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, fs.ErrPermission)
}
