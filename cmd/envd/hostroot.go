package main

import (
	"fmt"
	"os"
	"syscall"
)

// hostRootVariable names the folder where a container has the host's /. It is no flag, so that it
// also holds for each command that is run in the container later.
const hostRootVariable = "HOMEOSTAT_HOST_ROOT"

// enterHostRoot makes that folder this process's root. Mount points, users, absolute links and the
// paths in the settings then mean what they mean on the host, and no sensor need know of the container.
func enterHostRoot() error {
	root := os.Getenv(hostRootVariable)
	if root == "" {
		return nil
	}
	if _, err := os.Stat(root + "/proc/self"); err != nil {
		return fmt.Errorf("$%s: %w; mount the host's / there, with all below it, and share the host's PID namespace", hostRootVariable, err)
	}
	if err := syscall.Chroot(root); err != nil {
		return fmt.Errorf("$%s: cannot enter %s: %w; that needs CAP_SYS_CHROOT", hostRootVariable, root, err)
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	return os.Unsetenv(hostRootVariable) // Children are inside already.
}
