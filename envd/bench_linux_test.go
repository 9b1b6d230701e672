package envd

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"syscall"
	"testing"
	"time"
)

// BenchmarkWeek reports the peak resident memory of a week of 200 busy series, without real sensors.
func BenchmarkWeek(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	for b.Loop() {
		s := simulate(b, time.Minute, "")
		values := map[string]float64{}
		for range 7 * day / time.Minute {
			for i := range 200 {
				values[fmt.Sprint("x", i)] = 100 + 10*rand.NormFloat64()
			}
			s.sample(values)
			s.log = nil
		}
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
}
