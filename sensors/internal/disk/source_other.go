//go:build !linux

package disk

import (
	"slices"

	"github.com/shirou/gopsutil/v4/disk"

	"homeostat/sensors/internal/sensing"
)

// Statfs asks the filesystem that holds path. It may block for ever.
func Statfs(path string) (Usage, error) {
	s, err := disk.Usage(path)
	if err != nil {
		return Usage{}, err
	}
	available := s.Free
	if available > s.Total { // negative, once root has eaten into the reserve
		available = 0
	}
	return Usage{Blocks: s.Total, Free: s.Total - s.Used, Available: available, Inodes: s.InodesTotal, FreeInodes: s.InodesFree}, nil
}

func readMounts(sensing.Round) ([]mount, error) {
	partitions, err := disk.Partitions(true)
	var mounts []mount
	for _, p := range partitions {
		mounts = append(mounts, mount{point: p.Mountpoint, kind: p.Fstype, source: p.Device, device: p.Device, readOnly: slices.Contains(p.Opts, "ro")})
	}
	return mounts, err
}
