package cell

import (
	"slices"
	"strings"
)

// Grafana's formatted exports change the unit from row to row, so that 900 KiB follows 1.2 MiB.
var (
	// wholeUnits take no prefix.
	wholeUnits = map[string]float64{
		"": 1, "%": 1, "°C": 1, "°F": 1, "rpm": 1, "dB": 1, "dBm": 1,
		"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "Tri": 1e12, "Quadr": 1e15,
		"ns": 1e-9, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "mins": 60, "hour": 3600, "hours": 3600,
		"day": 86400, "days": 86400, "week": 604800, "weeks": 604800, "year": 31536000, "years": 31536000,
	}
	// measures take prefixes, as in 1.2 kB.
	measures = []string{"B", "b", "bps", "p", "Hz", "W", "Wh", "V", "VA", "A", "J"}
	prefixes = map[string]float64{
		"": 1, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
	}
	// counts take multiples, as in 1.2K req/s. There, B is a billion.
	counts    = []string{"ops", "req", "reqps", "io", "iops", "c", "rd", "wr", "evt", "msg", "rec", "rows"}
	multiples = map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
)

// unitScale gives the factor from a unit to its base. A rate stays per second or per minute.
func unitScale(written string) (float64, bool) {
	unit, per, isRate := strings.Cut(written, "/")
	if isRate && !slices.Contains([]string{"s", "m", "min"}, per) {
		return 0, false
	}
	if scale, known := wholeUnits[unit]; known {
		return scale, true
	}
	for _, count := range counts {
		multiple, found := strings.CutSuffix(unit, count)
		if scale := multiples[strings.TrimSpace(multiple)]; found && scale != 0 {
			return scale, true
		}
	}
	if unit == "mb" && !isRate { // Someone's megabytes, since there is no thousandth of a bit.
		return 0, false
	}
	for _, measure := range measures {
		if prefix, found := strings.CutSuffix(unit, measure); found && prefixes[prefix] != 0 {
			return prefixes[prefix], true
		}
	}
	return 0, false
}
