package feed

import (
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/proc"
)

// uptime is a moment on the one clock that all processes share and nobody can set.
// It is zero on systems that do not name their boots.
type uptime struct {
	Boot    string `json:"boot"`
	Seconds int64  `json:"seconds"`
}

func currentUptime() uptime {
	boot := proc.BootID("")
	var now unix.Timespec
	if boot == "" || unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) != nil {
		return uptime{}
	}
	seconds, _ := now.Unix()
	return uptime{Boot: boot, Seconds: seconds}
}

// since returns the least time that can have passed between earlier and u.
func (u uptime) since(earlier uptime) time.Duration {
	if u.Boot == "" || earlier.Boot == "" {
		return 0
	}
	seconds := u.Seconds
	if u.Boot == earlier.Boot {
		seconds -= earlier.Seconds + 1 // Both were rounded down.
	}
	return time.Duration(max(seconds, 0)) * time.Second
}
