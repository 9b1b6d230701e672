package command

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// reaperScript ends the process group $0 when its input ends, which means that the agent has died.
const reaperScript = `read line; kill -s TERM -- -$0 && kill -s CONT -- -$0 && sleep $1 && kill -s KILL -- -$0`

// guard has a process group ended if the agent is killed before it calls dismiss. The command would otherwise
// run on with neither a timeout nor a lock. If no reaper can be started, the command runs without one.
func guard(group int) (dismiss func()) {
	input, lifeline, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	defer input.Close()
	cmd := exec.Command(shell, "-c", reaperScript, strconv.Itoa(group), strconv.Itoa(int(grace.Seconds()))) //nolint:noctx // It must outlive the agent.
	cmd.Stdin, cmd.Dir, cmd.Env = input, "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() != nil {
		return func() { _ = lifeline.Close() }
	}
	return func() {
		// Waited for, so that no later rule finds it among the processes.
		_ = cmd.Process.Kill()
		reap(cmd)
		_ = lifeline.Close()
	}
}
