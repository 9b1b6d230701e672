package system

import (
	"time"

	"homeostat/sensors/internal/probe"
)

// BootTime returns when the host started, by its present wall clock.
func BootTime(round probe.Round) (time.Time, bool) {
	seconds, err := readBootTime(round)
	if err != nil || seconds == 0 {
		return time.Time{}, false
	}
	return time.Unix(int64(seconds), 0), true
}
