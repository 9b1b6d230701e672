package system

import (
	"github.com/prometheus/procfs"

	"homeostat/sensors/internal/probe"
)

func readBootTime(round probe.Round) (uint64, error) {
	stat, err := fromProc(round, procfs.FS.Stat)
	return stat.BootTime, err
}

func fromProc[T any](round probe.Round, read func(procfs.FS) (T, error)) (T, error) {
	proc, err := procfs.NewFS(round.Path("proc"))
	if err != nil {
		var none T
		return none, err
	}
	return read(proc)
}
