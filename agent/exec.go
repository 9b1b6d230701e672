package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Exec replaces this process with a command, and returns only if it cannot. With no process in
// between, the command's signals, exit status, terminal and process ID are what its caller expects.
func Exec(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // The caller's PATH is theirs to choose, as in a shell.
		return fmt.Errorf("cannot run %s: %w", command[0], errors.Unwrap(err))
	}
	err = syscall.Exec(path, command, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) { // A script with no #! line, which cron's shell would run.
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, command[1:]...), os.Environ())
	}
	return fmt.Errorf("cannot run %s: %w", command[0], err)
}
