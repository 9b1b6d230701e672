package mapping

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"homeostat/datasets"
)

const (
	kibibyte    = 1024
	sectorBytes = 512
)

// conversion makes an observable from sysstat's columns.
type conversion struct {
	observable, from string
	columns          []string
	formula          func(v []float64) float64
}

func scaled(observable, column string, factor float64) conversion {
	return conversion{observable, column, []string{column}, func(v []float64) float64 { return v[0] * factor }}
}

// hostConversions need no choice of device.
func hostConversions() []conversion {
	return []conversion{
		{"cpu", "100 - %idle - %iowait", []string{"%idle", "%iowait"}, func(v []float64) float64 {
			return max(math.Round(100*(100-v[0]-v[1]))/100, 0)
		}},
		scaled("iowait", "%iowait", 1),
		scaled("loadavg", "ldavg-1", 1),
		scaled("mem_free", "kbmemfree", kibibyte),
		scaled("mem_cached", "kbcached", kibibyte),
		swapConversion("swap_used", func(free, used float64) float64 { return 100 * used / (free + used) }),
		swapConversion("mem_swap", func(free, used float64) float64 { return (free + used) * kibibyte }),
		swapConversion("mem_freeswap", func(free, _ float64) float64 { return free * kibibyte }),
		scaled("pressure_cpu", "%scpu", 1),
		scaled("pressure_memory", "%smem", 1),
		scaled("pressure_io", "%sio", 1),
		scaled("io_reads", "rtps", 1),
		scaled("io_writes", "wtps", 1),
		scaled("io_readdata", "bread/s", sectorBytes),
		scaled("io_writtendata", "bwrtn/s", sectorBytes),
	}
}

// swapConversion gives no reading where there was no swap, as the sensor does.
func swapConversion(observable string, formula func(free, used float64) float64) conversion {
	return conversion{observable, "kbswpfree, kbswpused", []string{"kbswpfree", "kbswpused"}, func(v []float64) float64 {
		if v[0]+v[1] == 0 {
			return math.NaN()
		}
		return formula(v[0], v[1])
	}}
}

// mountConversions count blocks reserved for root as neither used nor free, as df does.
// sysstat's %ufsused counts them as used.
func mountConversions(ending string) []conversion {
	return []conversion{
		{"diskfree" + ending, "MBfsfree, MBfsused, %ufsused", []string{"MBfsfree", "MBfsused", "%ufsused"}, func(v []float64) float64 {
			available := (v[0] + v[1]) * (100 - v[2]) / 100
			return 100 * available / (v[1] + available)
		}},
		{"inodesfree" + ending, "Ifree, Iused", []string{"Ifree", "Iused"}, func(v []float64) float64 { return 100 * v[0] / (v[0] + v[1]) }},
	}
}

// sheet is a sysstat file by instance and column. The whole host's instance is empty.
type sheet struct {
	series     map[string]map[string]datasets.Series
	candidates []candidate
}

func fromSysstat(series []datasets.Series, mounts map[string]string) []candidate {
	s := sheet{series: map[string]map[string]datasets.Series{}}
	for _, one := range series {
		column, instance := splitSysstatName(one.Name)
		if s.series[instance] == nil {
			s.series[instance] = map[string]datasets.Series{}
		}
		s.series[instance][column] = one
	}
	s.offer("", hostConversions()...)
	s.offerMemory()
	s.offerTraffic("net_in", "rxkB/s")
	s.offerTraffic("net_out", "txkB/s")
	s.offer("/", mountConversions("")...)
	for _, point := range slices.Sorted(maps.Keys(mounts)) {
		s.offer(point, mountConversions("_"+mounts[point])...)
	}
	return s.candidates
}

// splitSysstatName takes apart a name such as ldavg-1, CPU[all]/%idle or IFACE[eth0]/rxkB/s.
func splitSysstatName(name string) (column, instance string) {
	name = strings.TrimPrefix(name, "CPU[all]/")
	open, end := strings.IndexByte(name, '['), strings.LastIndex(name, "]/")
	if open < 0 || end < open {
		return name, ""
	}
	return name[end+2:], name[open+1 : end]
}

// convert gives no samples if a column is missing.
func (s *sheet) convert(instance string, c conversion) candidate {
	var inputs []datasets.Series
	var sources []string
	for _, column := range c.columns {
		input := s.series[instance][column]
		inputs, sources = append(inputs, input), append(sources, input.Name)
	}
	out := derive(c.formula, inputs...)
	if out.Name = c.observable; instance != "" {
		c.from += " of " + instance
	}
	return candidate{Mapped{out, c.from}, sources}
}

func (s *sheet) offer(instance string, conversions ...conversion) {
	for _, c := range conversions {
		if made := s.convert(instance, c); len(made.Times) > 0 {
			s.candidates = append(s.candidates, made)
		}
	}
}

// offerMemory recovers the size of memory, which sysstat does not print. What kbmemused leaves out
// depends on sysstat's version: the right sum is constant, and agrees with %memused.
func (s *sheet) offerMemory() {
	var best []string
	bestMisfit := math.Inf(1)
	for _, parts := range [][]string{
		{"kbmemused", "kbavail"},
		{"kbmemused", "kbmemfree"},
		{"kbmemused", "kbmemfree", "kbbuffers", "kbcached", "kbslab"},
	} {
		if misfit := s.memoryMisfit(parts); misfit < bestMisfit {
			best, bestMisfit = parts, misfit
		}
	}
	if best == nil {
		return
	}
	s.offer("",
		conversion{"mem_total", strings.Join(best, " + "), best, func(v []float64) float64 { return sum(v) * kibibyte }},
		conversion{"mem_used", "kbavail, as a share of mem_total", append([]string{"kbavail"}, best...), func(v []float64) float64 {
			return 100 * max(sum(v[1:])-v[0], 0) / sum(v[1:])
		}})
}

// memoryMisfit is infinite if the parts cannot add up to the size of memory, and otherwise lower for likelier.
func (s *sheet) memoryMisfit(parts []string) float64 {
	const rounding = 0.011 // of %memused
	var misfit, previous float64
	errors := s.convert("", conversion{columns: append([]string{"%memused"}, parts...), formula: func(v []float64) float64 {
		total := sum(v[1:])
		if previous != 0 && total != previous {
			misfit++
		}
		previous = total
		return math.Abs(100*v[1]/total - v[0])
	}}).Values
	if len(errors) == 0 || slices.Max(errors) > rounding {
		return math.Inf(1)
	}
	return misfit + sum(errors)/float64(len(errors))
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// physicalInterface matches the names that the kernel and udev give to hardware, without VLANs.
var physicalInterface = regexp.MustCompile(`^(eth\d+|en[a-zA-Z]\w+|em\d+|p\d+p\d+|wl\w+|ww\w+|ib\w+|usb\d+)$`)

// offerTraffic sums as the sensor does: physical interfaces, or if there are none all but loopback.
func (s *sheet) offerTraffic(observable, column string) {
	var interfaces []string
	for _, instance := range slices.Sorted(maps.Keys(s.series)) {
		if _, ok := s.series[instance][column]; ok && instance != "lo" && instance != "" {
			interfaces = append(interfaces, instance)
		}
	}
	if slices.ContainsFunc(interfaces, physicalInterface.MatchString) {
		interfaces = slices.DeleteFunc(interfaces, func(name string) bool { return !physicalInterface.MatchString(name) })
	}
	total := candidate{Mapped: Mapped{From: column + " of " + strings.Join(interfaces, " + ")}}
	for _, name := range interfaces {
		one := s.convert(name, scaled(observable, column, kibibyte))
		total.Series = Merge(total.Series, one.Series, func(a, b float64) float64 { return a + b })
		total.sources = append(total.sources, one.sources...)
	}
	if len(total.Times) > 0 {
		s.candidates = append(s.candidates, total)
	}
}

// whyNotSysstat explains the columns that look as if they should have been taken.
func whyNotSysstat(name string) string {
	switch column, instance := splitSysstatName(name); column {
	case "plist-sz":
		return "counts threads, and rootprocs and otherprocs count processes"
	case "%memused":
		return "not what mem_used measures, which comes from kbavail"
	case "kbavail":
		return "gives mem_used only with the size of memory, which takes the columns of -r ALL"
	case "totsck", "tcpsck", "udpsck", "tcp6sck", "udp6sck":
		return "counts sockets of all ports together"
	case "rxkB/s", "txkB/s":
		return "not a physical interface"
	case "kbswpfree", "kbswpused", "%swpused":
		return "there was no swap, or it is taken from other columns"
	case "MBfsfree", "MBfsused", "%ufsused", "Ifree", "Iused":
		if strings.HasPrefix(instance, "/dev/") {
			return "filesystems are taken from the rows by mount point (-F MOUNT), not by device"
		}
		return "not a filesystem that this host watches"
	}
	return "no observable means the same"
}
