package plan

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/command"
)

// Run runs a command.
type Run struct {
	onProcess
	Command command.Spec
	// AnyStatus is true if the rule itself judges the exit status. Otherwise all but 0 fail the change.
	AnyStatus bool
}

// Describe names the command.
func (r Run) Describe() string { return "run " + r.Command.String() }

// Signal signals one process, unless it has ended since it was seen.
type Signal struct {
	onProcess
	PID int
	// Birth tells the process from a later one with its PID.
	Birth  uint64
	Signal syscall.Signal
	// Await gives the process a few seconds to end, so that it can be started again.
	Await bool
}

// Describe names the signal.
func (s Signal) Describe() string { return fmt.Sprintf("send %s", unix.SignalName(s.Signal)) }
