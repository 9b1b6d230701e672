package system

import (
	"context"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// Free memory and cache swing with every large file read, so mem_used and swap_used raise the alarms.
var (
	memUsed     = series.Observable{Name: "mem_used", Resource: series.Memory, Description: "Memory in use that cannot be reclaimed", Unit: units.Percent, MinChange: 10, RunsOut: series.Bound{Direction: "high", At: 100}}
	memTotal    = series.Observable{Name: "mem_total", Description: "Size of memory", Unit: units.Bytes, MinChange: 256 * mebibyte, Harmless: series.Directions{High: true}}
	memFree     = series.Observable{Name: "mem_free", Resource: series.Memory, Description: "Memory that holds nothing, not even cache", Unit: units.Bytes, MinChange: 512 * mebibyte, Harmless: series.Directions{High: true, Low: true}}
	memCached   = series.Observable{Name: "mem_cached", Resource: series.DiskIO, Description: "Memory that caches files", Unit: units.Bytes, MinChange: 512 * mebibyte, Harmless: series.Directions{High: true, Low: true}}
	swapUsed    = series.Observable{Name: "swap_used", Resource: series.Memory, Description: "Swap space in use", Unit: units.Percent, MinChange: 10, Harmless: series.Directions{Low: true}}
	memSwap     = series.Observable{Name: "mem_swap", Description: "Size of swap space", Unit: units.Bytes, MinChange: 256 * mebibyte, Harmless: series.Directions{High: true}}
	memFreeSwap = series.Observable{Name: "mem_freeswap", Resource: series.Memory, Description: "Free swap space", Unit: units.Bytes, MinChange: 256 * mebibyte, Harmless: series.Directions{High: true, Low: true}}
)

// memoryUse is in bytes.
type memoryUse struct {
	total, available, free, cached float64
	swap, freeSwap                 float64
	// hostTotal is set when the rest describes a container that is allowed less.
	hostTotal float64
}

// Memory measures memory and swap. In a container with a limit, that limit is the memory.
type Memory struct{}

// Observables implements sensing.Sensor.
func (Memory) Observables() []series.Observable {
	return []series.Observable{memUsed, memTotal, memFree, memCached, swapUsed, memSwap, memFreeSwap}
}

// Read implements sensing.Sensor.
func (Memory) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	use, err := readMemory(round)
	if err != nil {
		return report, unreadable("memory use", err)
	}
	report.Add(memUsed.Is(100*max(use.total-use.available, 0)/use.total),
		memTotal.Is(use.total), memFree.Is(use.free), memCached.Is(use.cached))
	if use.swap > 0 {
		report.Add(swapUsed.Is(100*max(use.swap-use.freeSwap, 0)/use.swap), memSwap.Is(use.swap), memFreeSwap.Is(use.freeSwap))
	}
	if use.hostTotal > 0 {
		report.Notef("measuring this container's memory against its cgroup limit of %.1f GiB, not the host's %.1f GiB",
			use.total/gibibyte, use.hostTotal/gibibyte)
	}
	return report, nil
}
