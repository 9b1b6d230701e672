package unprivileged

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// Start keeps what the daemon was granted from passing to the command.
// The ambient set belongs to a thread and matters only at exec, so the daemon loses nothing.
func Start(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	if err != nil && !errors.Is(err, unix.EINVAL) { // EINVAL: the kernel has no ambient set
		return fmt.Errorf("dropping ambient capabilities: %w", err)
	}
	return cmd.Start()
}
