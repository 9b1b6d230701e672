package lock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/units"
)

// take locks a rule's byte, or says who has it.
func (t *Table) take(ctx context.Context, k key, expireAfter time.Duration) (refused string, err error) {
	if !t.DryRun {
		if got, err := t.try(k.position(), unix.F_WRLCK); got || err != nil {
			return "", err
		}
	}
	pid, held, err := t.holder(k)
	if err != nil || !held && t.DryRun {
		return "", err
	}
	r, err := t.read(k)
	if err != nil {
		return "", err
	}
	if pid <= 0 { // It has just finished, or is in another PID namespace.
		return "another agent is running it", nil
	}
	// Unless the record is the holder's own, the holder has only just begun.
	age := monotonic() - r.started
	if int(r.holder) != pid || expireAfter <= 0 || age < expireAfter {
		return fmt.Sprintf("another agent (process %d) is running it", pid), nil
	}
	expired := fmt.Sprintf("process %d, which had held a rule's lock for %s (ExpireAfter is %s)",
		pid, units.FormatDuration(age), units.FormatDuration(expireAfter))
	if t.DryRun {
		t.Warn("would end " + expired)
		return "", nil
	}
	if err := t.expire(ctx, k, pid); err != nil {
		return "", fmt.Errorf("cannot end %s: %w", expired, err)
	}
	t.Warn("ended " + expired)
	if got, err := t.try(k.position(), unix.F_WRLCK); got || err != nil {
		return "", err
	}
	return "another agent is running it", nil
}

// expire signals pid until it no longer holds the lock. TERM comes first, so that an agent can end
// the command that it is waiting for.
func (t *Table) expire(ctx context.Context, k key, pid int) error {
	// On Linux this is a handle on the process itself. Since the lock is looked at again before each
	// signal, a new process with the same number is never hit.
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // It only closes the handle.
	pending := [][]os.Signal{{unix.SIGTERM, unix.SIGCONT}, {unix.SIGKILL}}
	var next time.Duration
	for {
		if holder, _, err := t.holder(k); err != nil || holder != pid {
			return err
		}
		if now := monotonic(); now >= next {
			if len(pending) == 0 {
				return errors.New("it outlives SIGKILL, and may be waiting for a disk or a file server")
			}
			for _, signal := range pending[0] {
				if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
					return err
				}
			}
			pending, next = pending[1:], now+t.grace
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// holder asks the kernel which other process has a rule's lock.
func (t *Table) holder(k key) (pid int, held bool, err error) {
	query := unix.Flock_t{Type: unix.F_WRLCK, Start: k.position(), Len: 1}
	if err := unix.FcntlFlock(t.file.Fd(), unix.F_GETLK, &query); err != nil {
		return 0, false, fmt.Errorf("look at a lock in %s: %w", t.file.Name(), err)
	}
	if query.Type == unix.F_UNLCK {
		return 0, false, nil
	}
	return int(query.Pid), true, nil
}

// try sets the lock on one byte to kind, unless another process is in the way.
func (t *Table) try(position int64, kind int16) (bool, error) {
	err := unix.FcntlFlock(t.file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: kind, Start: position, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w", t.file.Name(), err)
	}
	return true, nil
}

// await is try for the bytes that are held only for a moment. It gives up on a holder that is stuck.
func (t *Table) await(position int64, kind int16) error {
	for deadline := monotonic() + t.grace; monotonic() < deadline; time.Sleep(200 * time.Microsecond) {
		if got, err := t.try(position, kind); got || err != nil {
			return err
		}
	}
	return fmt.Errorf("another agent is stuck while writing %s", t.file.Name())
}

func (t *Table) drop(k key) error {
	if t.DryRun {
		return nil
	}
	_, err := t.try(k.position(), unix.F_UNLCK)
	return err
}

// monotonic reads the clock that all processes share and nobody can set, so that setting the time
// never makes a lock look expired.
func monotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It fails only for a clock that does not exist.
	return time.Duration(now.Nano())
}
