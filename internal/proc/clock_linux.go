package proc

import (
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns the processor time of a process. It needs no privilege, and is a tenth of the cost of a file.
func CPUTime(pid int32) (time.Duration, bool) {
	const scheduler = 2 // CPUCLOCK_SCHED
	var now unix.Timespec
	err := unix.ClockGettime(^pid<<3|scheduler, &now)
	return time.Duration(now.Nano()), err == nil
}
