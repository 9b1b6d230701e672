package plan

import (
	"fmt"
	"time"

	"homeostat/internal/units"
)

// SetState keeps a class set in the runs of the next Length of time.
type SetState struct {
	onState
	Class  string
	Length time.Duration
}

// Describe implements Change.
func (c SetState) Describe() string { return "set for " + units.FormatDuration(c.Length) }

// UnsetState ends a class that SetState set.
type UnsetState struct {
	onState
	Class string
}

// Describe implements Change.
func (UnsetState) Describe() string { return "unset" }

// Log writes one line to the system log.
type Log struct {
	onState
	// Priority is one of Priorities.
	Priority string
	// Facility is one of Facilities, or empty for "user".
	Facility string
	Text     string
}

// Describe implements Change.
func (c Log) Describe() string { return fmt.Sprintf("log as %s: %s", c.Priority, c.Text) }

// Priorities names the system log's severities. Each one's index is its number.
func Priorities() []string {
	return []string{"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"}
}

// Facilities gives the number of each facility that a policy may log under.
func Facilities() map[string]int {
	return map[string]int{
		"user": 1, "daemon": 3, "local0": 16, "local1": 17, "local2": 18, "local3": 19,
		"local4": 20, "local5": 21, "local6": 22, "local7": 23,
	}
}
