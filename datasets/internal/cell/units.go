package cell

import "strings"

// Grafana's formatted exports change the unit from row to row, so that 900 KiB follows 1.2 MiB.
var unitScales = map[string]float64{
	"": 1, "%": 1, "°C": 1, "ops": 1, "req": 1, "reqps": 1, "io": 1, "iops": 1, "p": 1, "c": 1, "rd": 1, "wr": 1,
	"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "Tri": 1e12, "kp": 1e3, "Mp": 1e6,
	"B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "PB": 1e15,
	"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40, "PiB": 1 << 50,
	"b": 1, "kb": 1e3, "Kb": 1e3, "Mb": 1e6, "Gb": 1e9, "Tb": 1e12, "Kib": 1 << 10, "Mib": 1 << 20, "Gib": 1 << 30,
	"bps": 1, "kbps": 1e3, "Kbps": 1e3, "Mbps": 1e6, "Gbps": 1e9,
	"ns": 1e-9, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "mins": 60,
	"hour": 3600, "hours": 3600, "day": 86400, "days": 86400, "week": 604800, "weeks": 604800,
}

func unitScale(unit string) (float64, bool) {
	unit = strings.TrimSuffix(unit, "/s")
	if prefix, counted, found := strings.Cut(unit, " "); found && unitScales[counted] == 1 {
		unit = prefix // As in "1.2K req/s".
	}
	scale, known := unitScales[unit]
	return scale, known
}
