//go:build !linux && !darwin

package procs

import (
	"slices"

	"github.com/shirou/gopsutil/v4/process"
)

func isZombie(p *process.Process) bool {
	status, err := p.Status()
	return err == nil && slices.Contains(status, process.Zombie)
}
