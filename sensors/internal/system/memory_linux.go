package system

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"homeostat/sensors/internal/sensing"
)

// cgroupLayout names the files and keys of one version of the memory controller.
type cgroupLayout struct {
	dir, limit, usage, cached string
	// reclaimable are keys of memory.stat.
	reclaimable []string
	// kernel is the file with the kernel's own memory, where memory.stat does not say how much of
	// that is reclaimable. Nearly all is: the caches of names and inodes.
	kernel string
}

var cgroupLayouts = []cgroupLayout{
	{"sys/fs/cgroup", "memory.max", "memory.current", "file", []string{"inactive_file", "active_file", "slab_reclaimable"}, ""},
	{
		"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache",
		[]string{"total_inactive_file", "total_active_file"}, "memory.kmem.usage_in_bytes",
	},
}

func readMemory(round sensing.Round) (memoryUse, error) {
	info, err := fromProc(round, procfs.FS.Meminfo)
	if err != nil {
		return memoryUse{}, err
	}
	if orZero(info.MemTotalBytes) == 0 || info.MemAvailableBytes == nil {
		return memoryUse{}, errors.New("/proc/meminfo lacks MemTotal or MemAvailable")
	}
	use := memoryUse{
		total: orZero(info.MemTotalBytes), available: orZero(info.MemAvailableBytes),
		free: orZero(info.MemFreeBytes), cached: orZero(info.CachedBytes),
		swap: orZero(info.SwapTotalBytes), freeSwap: orZero(info.SwapFreeBytes),
	}
	use.available = min(use.available+reclaimableARC(round), use.total)
	// Only a container sees a limit at the top of the tree. A service's own limit lies further down.
	for _, layout := range cgroupLayouts {
		limit, err := readNumber(round.Path(layout.dir, layout.limit))
		if err == nil && limit > 0 && limit < use.total && !initIsOutside(round) {
			return layout.confine(round, use, limit)
		}
	}
	return use, nil
}

// initIsOutside recognises a service with a cgroup namespace of its own, which sees its limit at the top.
func initIsOutside(round sensing.Round) bool {
	groups, err := os.ReadFile(round.Path("proc/1/cgroup"))
	return err == nil && strings.Contains(string(groups), ":/..")
}

func (c cgroupLayout) confine(round sensing.Round, use memoryUse, limit float64) (memoryUse, error) {
	usage, err := readNumber(round.Path(c.dir, c.usage))
	if err != nil {
		return use, err
	}
	text, err := os.ReadFile(round.Path(c.dir, "memory.stat"))
	if err != nil {
		return use, err
	}
	stat := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if stat[key], err = strconv.ParseFloat(value, 64); err != nil {
			return use, fmt.Errorf("memory.stat: %w", err)
		}
	}
	use.hostTotal, use.total = use.total, limit
	use.free, use.cached = max(limit-usage, 0), stat[c.cached]
	use.available = use.free
	for _, key := range c.reclaimable {
		use.available += stat[key]
	}
	if c.kernel != "" {
		kernel, _ := readNumber(round.Path(c.dir, c.kernel)) // It is missing if the kernel's memory is not counted.
		use.available += kernel
	}
	use.available = min(use.available, limit)
	return use, nil
}

// reclaimableARC returns the bytes that ZFS's cache would give up, which MemAvailable leaves out.
func reclaimableARC(round sensing.Round) float64 {
	text, _ := os.ReadFile(round.Path("proc/spl/kstat/zfs/arcstats")) // Most hosts have no ZFS.
	stats := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 { // name, type, value
			stats[fields[0]], _ = strconv.ParseFloat(fields[2], 64)
		}
	}
	return max(0, stats["size"]-stats["c_min"])
}

func orZero(value *uint64) float64 {
	if value == nil {
		return 0
	}
	return float64(*value)
}
