package sensing

import (
	"context"
	"fmt"
	"time"
)

// Call runs a function that may never return, with at most one run outstanding.
// The zero value is ready. It is not safe for concurrent use.
type Call[T any] struct {
	running chan Outcome[T]
	started time.Time
	timeout time.Duration
	// awaited is whether the run is expected to end within the present sample.
	awaited bool
	// late is the outcome of a run that outlasted its sample.
	late *Outcome[T]
}

// Outcome is how one run ended.
type Outcome[T any] struct {
	Value T
	Err   error
	Took  time.Duration
}

// Begin starts run unless an earlier run is outstanding. A run that outlasts its sample's
// budget but not its timeout is handed over at the next sample, so slow is not taken for hung.
func (c *Call[T]) Begin(budget, timeout time.Duration, run func() (T, error)) {
	c.awaited, c.late = false, nil
	slow := false
	if c.running != nil {
		earlier, ok := c.poll()
		if !ok {
			return
		}
		if earlier.Took <= c.timeout {
			c.late, slow = &earlier, earlier.Took > budget
		}
	}
	running, started := make(chan Outcome[T], 1), time.Now()
	c.running, c.started, c.timeout, c.awaited = running, started, timeout, !slow
	go func() {
		var outcome Outcome[T]
		defer func() {
			if cause := recover(); cause != nil {
				outcome.Err = fmt.Errorf("internal error, please report it: %v", cause)
			}
			outcome.Took = time.Since(started)
			running <- outcome
		}()
		outcome.Value, outcome.Err = run()
	}()
}

// Await returns the newest outcome not yet handed over. It waits only for a run that
// began in this sample, so a hang delays one sample and not every one after it.
func (c *Call[T]) Await(ctx context.Context) (Outcome[T], bool) {
	if c.awaited {
		patience := time.NewTimer(c.timeout - c.Age())
		defer patience.Stop()
		select {
		case outcome := <-c.running:
			c.running = nil
			return outcome, true
		case <-ctx.Done():
		case <-patience.C:
		}
	}
	if outcome, ok := c.poll(); ok && outcome.Took <= c.timeout {
		return outcome, true
	}
	if c.late != nil {
		return *c.late, true
	}
	return Outcome[T]{}, false
}

// Busy reports whether a run has yet to return.
func (c *Call[T]) Busy() bool { return c.running != nil && len(c.running) == 0 }

// Age is the time since the latest run began.
func (c *Call[T]) Age() time.Duration { return time.Since(c.started) }

// Discard makes sure that the outcome of the outstanding run is never handed over.
func (c *Call[T]) Discard() { c.timeout = -1 }

func (c *Call[T]) poll() (Outcome[T], bool) {
	select {
	case outcome := <-c.running:
		c.running = nil
		return outcome, true
	default:
		return Outcome[T]{}, false
	}
}
