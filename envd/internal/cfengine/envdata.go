// Package cfengine writes the file through which cf-monitord informs CFEngine 3's agent.
package cfengine

import (
	"bytes"
	"fmt"
	"math"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/atomicfile"
)

// maxValue keeps a number within the 255 bytes at which cf-agent would cut it short.
const maxValue = 1e200

// WriteEnvData replaces the file at path. cf-agent makes a hard class of each bare line, and a
// variable in the mon scope of each name=value.
func WriteEnvData(path string, f feed.Feed) error {
	var text bytes.Buffer
	for _, class := range f.Classes(f.Time) {
		// cf-agent believes the file for an hour, so it cannot vouch for freshness.
		if class != feed.EnvdFresh && class != feed.EnvdStale {
			fmt.Fprintln(&text, class)
		}
	}
	variable := func(prefix, name string, value *float64) {
		if value != nil && math.Abs(*value) < maxValue {
			fmt.Fprintf(&text, "%s_%s=%.2f\n", prefix, name, *value/unitOf(name))
		}
	}
	for _, o := range f.Observables {
		variable("value", o.Name, o.Value)
		variable("av", o.Name, o.Expected)
		variable("dev", o.Name, o.Stddev)
	}
	return atomicfile.Replace(path, text.Bytes(), 0o644)
}

// unitOf is the size of cf-monitord's unit for an observable, in ours. It gives memory in MiB, and disk traffic in MiB/s.
func unitOf(name string) float64 {
	switch name {
	case "mem_total", "mem_free", "mem_cached", "mem_swap", "mem_freeswap", "io_readdata", "io_writtendata":
		return 1 << 20
	}
	return 1
}
