//go:build !linux

package measure

import "os/exec"

// startWithoutCapabilities has nothing to drop: only Linux has ambient capabilities.
func startWithoutCapabilities(cmd *exec.Cmd) error { return cmd.Start() }
