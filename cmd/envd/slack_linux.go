package main

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// slackenTimers lets the kernel wake the daemon's threads a little late. While sensors make system calls, the runtime
// otherwise checks on them every 20 µs, which costs a tenth of a sample.
func slackenTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(2*time.Millisecond), 0) // It only saves time.
}
