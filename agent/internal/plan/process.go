package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
)

// Run runs a command, and fails unless its exit status is 0.
type Run struct {
	onProcess
	Command command.Spec
	// Quiet is true if the output matters only when the command fails.
	Quiet bool
	// Effect, unless empty, tells what the command's words do not, as in "removes exim4 4.96".
	Effect string
}

// Describe names the command.
func (r Run) Describe() string {
	if r.Effect == "" {
		return "run " + r.Command.String()
	}
	return "run " + r.Command.String() + ", which " + r.Effect
}

// Signal signals those of the processes that have not ended since they were seen.
type Signal struct {
	onProcess
	Processes []proctable.ID
	Signal    syscall.Signal
	// Await makes the change wait for the processes to end, and fail if they do not.
	Await bool
}

// Describe names the signal and the processes.
func (s Signal) Describe() string {
	pids := make([]string, len(s.Processes))
	for i, id := range s.Processes {
		pids[i] = strconv.Itoa(id.PID)
	}
	name := cmp.Or(unix.SignalName(s.Signal), s.Signal.String())
	return fmt.Sprintf("send %s to PID %s", name, strings.Join(pids, ", "))
}
