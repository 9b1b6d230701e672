// Package lock holds the adaptive locks, one for each rule. A rule is skipped if it was finished
// less than IfElapsed ago, or while another agent is at it; an agent that has been at it for longer
// than ExpireAfter is ended.
//
// Each lock is a POSIX lock on one byte of a single file. So the kernel frees it when its holder
// dies, and it is the kernel, never a stored number, that says which process holds it.
package lock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
	"homeostat/internal/units"
)

// Limits are one rule's IfElapsed and ExpireAfter. Zero turns either off.
type Limits struct {
	IfElapsed, ExpireAfter time.Duration
	// Since, unless zero, makes IfElapsed disregard a run that finished before it.
	Since time.Time
}

// Options say how a Table is used.
type Options struct {
	// DryRun gives the answers that a real run would get, but creates, writes, locks and signals nothing.
	DryRun bool
	Now    func() time.Time
	// Warn is told of what the user should know although the run goes on: an agent that was ended,
	// damage to the file, or no room to write in it.
	Warn func(message string)
}

// Table is one agent's view of the locks. It is not safe for concurrent use. A process must have
// only one open for a folder, since closing a file drops all of the process's locks on it.
type Table struct {
	Options
	// file is nil in a dry run that found none.
	file *os.File
	// offsets finds the records up to end. Other agents may have added more.
	offsets map[key]int64
	end     int64
	held    map[key]bool
	// unwritable is true once a failed write has been reported.
	unwritable bool
	// grace is how long an expired holder has to obey each signal.
	grace time.Duration
	pid   uint32
}

// Open reads the locks in the agent's folder.
func Open(dirs statedir.Dirs, o Options) (*Table, error) {
	t := &Table{Options: o, offsets: map[key]int64{}, end: recordSize, held: map[key]bool{}, grace: 10 * time.Second}
	t.pid = uint32(os.Getpid())
	flag := os.O_RDONLY
	if !o.DryRun {
		flag = os.O_RDWR | os.O_CREATE
		if err := dirs.MakeForAgent(); err != nil {
			return nil, err
		}
	}
	file, err := statefile.Open(filepath.Join(dirs.Agent, "locks"), flag)
	if o.DryRun && errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	t.file = file
	if err := t.load(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return t, nil
}

// Close drops any locks that are still held. Their rules count as not having run.
func (t *Table) Close() error {
	if t.file == nil {
		return nil
	}
	return t.file.Close()
}

// Lock is a rule's lock, or the reason why it was not given.
type Lock struct {
	// Refused says why the rule must be skipped, and is empty if it may run.
	Refused string

	// table is nil if there is nothing to release.
	table  *Table
	record record
}

// Acquire takes the lock of the rule with this name, which is any text that is the same in every
// run. It waits only to end a holder whose time has expired.
func (t *Table) Acquire(ctx context.Context, name string, limits Limits) (Lock, error) {
	k := keyOf(name)
	if t.file == nil {
		return Lock{}, nil
	}
	if t.held[k] {
		return Lock{Refused: "this agent is already running it"}, nil
	}
	if refused, err := t.take(ctx, k, limits.ExpireAfter); refused != "" || err != nil {
		return Lock{Refused: refused}, err
	}
	r, err := t.read(k)
	if err != nil {
		return Lock{}, errors.Join(err, t.drop(k))
	}
	// A time in the future means that the clock was set back, and must not block the rule until then.
	finished := time.Unix(0, r.finished)
	if age := t.Now().Sub(finished); r.finished != 0 && !finished.Before(limits.Since) && age >= 0 && age < limits.IfElapsed {
		refused := fmt.Sprintf("ran %s ago, and IfElapsed is %s",
			units.FormatDuration(age.Truncate(time.Second)), units.FormatDuration(limits.IfElapsed))
		return Lock{Refused: refused}, t.drop(k)
	}
	if t.DryRun {
		return Lock{}, nil
	}
	r.holder, r.started, r.keepDays = t.pid, monotonic(), keepDays(limits.IfElapsed)
	t.write(r)
	t.held[k] = true
	return Lock{table: t, record: r}, nil
}

// Release records that the rule has run, and frees its lock. It does nothing for a refused lock.
func (l Lock) Release() error {
	if l.table != nil {
		l.record.finished = l.table.Now().UnixNano()
	}
	return l.Abandon()
}

// Abandon is Release for a rule that was held back or interrupted: IfElapsed does not start anew.
func (l Lock) Abandon() error {
	t := l.table
	if t == nil || !t.held[l.record.key] {
		return nil
	}
	delete(t.held, l.record.key)
	l.record.holder, l.record.started = 0, 0
	t.write(l.record)
	return t.drop(l.record.key)
}
