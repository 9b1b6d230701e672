package packets

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// audit brings the ledger up to date with the kernel.
func (c *capture) audit() error {
	_, totals, err := c.ring.SocketStats()
	if err == nil {
		c.current.dropped += int64(c.ledger.update(uint32(totals.Packets()), uint32(totals.Drops())))
	}
	return err
}

// meter marks the start of the governor's present step.
type meter struct {
	at      time.Time
	used    time.Duration
	packets uint32
}

func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // fails only for an unknown clock
	return time.Duration(t.Nano())
}

// tend looks for drops, and keeps to the CPU ceiling.
func (c *capture) tend(mark *meter) error {
	due := time.Since(mark.at) >= governorStep && c.ledger.settled()
	if !due && mark.packets%tendEvery != 0 {
		return nil
	}
	if due {
		now := meter{at: time.Now(), used: threadTime()}
		c.governor.step(now.at.Sub(mark.at), now.used-mark.used, mark.packets)
		*mark = now
	}
	if err := c.audit(); err != nil || c.governor.oneIn == c.ledger.nextOneIn {
		return err
	}
	err := errors.Join(c.refilter(), c.audit())
	c.ledger.resample(c.governor.oneIn)
	return err
}
