//go:build !linux

package system

import (
	"strings"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/net"

	"homeostat/sensors/internal/sensing"
)

const hasIOWait = false

func readBootTime(sensing.Round) (uint64, error) { return host.BootTime() }

func readCPU(sensing.Round) (cpuTimes, error) {
	all, err := cpu.Times(false)
	var times cpuTimes
	for _, t := range all {
		times.busy += t.User + t.Nice + t.System + t.Irq
		times.idle += t.Idle
	}
	return times, err
}

func readLoad(sensing.Round) (float64, error) {
	average, err := load.Avg()
	if err != nil {
		return 0, err
	}
	return average.Load1, nil
}

func readMemory(sensing.Round) (memoryUse, error) {
	m, err := mem.VirtualMemory()
	if err != nil {
		return memoryUse{}, err
	}
	swap, err := mem.SwapMemory()
	if err != nil {
		return memoryUse{}, err
	}
	return memoryUse{
		total: float64(m.Total), available: float64(m.Available), free: float64(m.Free), cached: float64(m.Cached + m.Inactive),
		swap: float64(swap.Total), freeSwap: float64(swap.Free),
	}, nil
}

func (*Diskstats) traffic(sensing.Round) (counters, error) {
	stats, err := disk.IOCounters()
	disks := counters{}
	for name, s := range stats {
		disks[name] = []float64{float64(s.ReadCount), float64(s.WriteCount), float64(s.ReadBytes), float64(s.WriteBytes)}
	}
	return disks, err
}

func readInterfaces(sensing.Round) (counters, error) {
	stats, err := net.IOCounters(true)
	interfaces := counters{}
	for _, s := range stats {
		if !strings.HasPrefix(s.Name, "lo") {
			interfaces[s.Name] = []float64{float64(s.BytesRecv), float64(s.BytesSent)}
		}
	}
	return interfaces, err
}
