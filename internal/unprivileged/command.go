// Package unprivileged starts programs without the capabilities that the daemon was granted.
package unprivileged

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// pipeGrace is how long a command's children may hold its output open once it has ended.
const pipeGrace = 200 * time.Millisecond

// Command returns one for Start and Wait. It has a process group of its own, which is killed when ctx ends,
// and cannot speak to systemd for the daemon.
func Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.WaitDelay, cmd.SysProcAttr = append(os.Environ(), "NOTIFY_SOCKET="), pipeGrace, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Wait leaves nothing of the command's process group.
func Wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	_ = cmd.Cancel() // It fails when, as usual, nothing of the group is left.
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return err
}
