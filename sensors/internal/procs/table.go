package procs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"homeostat/sensors/internal/probe"
)

// Table lets the sensors of one round share one listing of processes, and one reading
// of their names. The zero value is ready, and safe for concurrent use.
type Table struct {
	listing     sync.Mutex
	listed      []Process
	listedRound uint64
	naming      sync.Mutex
	names       map[string]int
	namesRound  uint64
}

// state is what is read of one process. The name is valid until the next is read.
type state struct {
	name   []byte
	zombie bool
}

// Open returns this round's processes. The caller closes the source.
func (t *Table) Open(round probe.Round) (*Source, error) {
	source, err := openSource(round)
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w; check that /proc is mounted", err)
	}
	t.listing.Lock()
	defer t.listing.Unlock()
	if t.listed == nil || t.listedRound < round.Number {
		listed, err := source.list(len(t.listed))
		if err == nil && len(listed) == 0 {
			err = errors.New("none found")
		}
		if err != nil {
			source.Close()
			return nil, fmt.Errorf("cannot list processes: %w; check that /proc is mounted", err)
		}
		slices.SortFunc(listed, func(a, b Process) int { return cmp.Compare(a.PID, b.PID) })
		t.listed, t.listedRound = listed, round.Number
	}
	source.processes = t.listed
	return source, nil
}

// Named counts the living processes with this name, and reports whether some are hidden.
func (t *Table) Named(round probe.Round, name string) (count int, restricted bool, err error) {
	source, err := t.Open(round)
	if err != nil {
		return 0, false, err
	}
	defer source.Close()
	t.naming.Lock()
	defer t.naming.Unlock()
	if t.names == nil || t.namesRound < round.Number {
		names := make(map[string]int, len(t.names))
		for _, process := range source.processes {
			state, err := source.state(process.PID)
			if err != nil && !OutOfSight(err) {
				return 0, false, err
			}
			if err == nil && !state.zombie {
				names[string(state.name)]++
			}
		}
		t.names, t.namesRound = names, round.Number
	}
	count = t.names[name]
	if len(name) > keptNameLength {
		count += t.names[name[:keptNameLength]]
	}
	return count, source.Restricted(), nil
}

// OutOfSight reports whether err only means that a process has ended or is not ours to see.
func OutOfSight(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, fs.ErrPermission)
}
