package envd

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"homeostat/internal/series"
	"homeostat/learn"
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

// BenchmarkSampleOfTwoHundredServices is all that follows the sensors: judging, learning, storing and publishing.
func BenchmarkSampleOfTwoHundredServices(b *testing.B) {
	s, values := simulate(b, time.Minute, ""), map[string]float64{}
	s.skipCheckpoints()
	sample := func() {
		for i := range 200 {
			for n, family := range series.ServiceFamilies() {
				// A quarter are busy, and of those three series move.
				if name := fmt.Sprint(family, "_service", i); i%4 == 0 && n%3 == 1 {
					values[name] = 100 + 10*rand.NormFloat64()
				} else {
					values[name] = 1
				}
			}
		}
		s.sample(values)
	}
	for range 2 * learn.WarmUp {
		sample()
	}
	b.ReportAllocs()
	for b.Loop() {
		sample()
	}
}
