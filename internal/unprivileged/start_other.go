//go:build !linux

package unprivileged

import "os/exec"

// Start has nothing to drop: only Linux has ambient capabilities.
func Start(cmd *exec.Cmd) error { return cmd.Start() }
