package procs

import (
	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// isZombie asks the kernel directly, because gopsutil would run ps for each process.
func isZombie(p *process.Process) bool {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", int(p.Pid))
	return err == nil && info.Proc.P_stat == zombie
}
