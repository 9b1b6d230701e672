package proc

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CPUTime returns the processor time of a process. It needs no privilege, and is a tenth of the cost of a file.
func CPUTime(pid int32) (time.Duration, bool) {
	const scheduler = 2 // CPUCLOCK_SCHED
	var now unix.Timespec
	_, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(^pid<<3|scheduler), uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano()), errno == 0
}
