package envd

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"homeostat/internal/series"
	"homeostat/learn"
	"homeostat/sensors"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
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

// BenchmarkWritesOfADay counts what reaches the disk in a day with 50 services, in whole pages. As on a real
// host, the run folder is in memory, and the kernel writes out what is waiting between any two samples.
func BenchmarkWritesOfADay(b *testing.B) {
	s, random := simulate(b, time.Minute, ""), rand.New(rand.NewPCG(1, 2))
	memory, err := os.MkdirTemp("/dev/shm", "run")
	require.NoError(b, err)
	defer os.RemoveAll(memory)
	s.feed.dirs.Run = memory
	folder, err := os.Open(s.root)
	require.NoError(b, err)
	defer folder.Close()
	written := func() float64 {
		self, err := procfs.Self()
		require.NoError(b, err)
		counts, err := self.IO()
		require.NoError(b, err)
		return float64(counts.WriteBytes)
	}
	var moving, still []series.Observable
	for i := range 130 {
		moving = append(moving, series.Observable{Name: fmt.Sprint("x", i), MinChange: 5})
	}
	for i := range 50 {
		all := sensors.ServiceObservables(fmt.Sprint("service", i))
		moving = append(moving, all[series.ServiceCPU], all[series.ServiceMemory], all[series.ServiceIO], all[series.ServiceTasks], all[series.ServiceFDs])
		still = append(still, all[series.ServiceUp], all[series.ServiceRestarts], all[series.ServiceThrottled])
	}
	liveADay := func(writeOut bool) {
		for range day / time.Minute {
			s.readings, s.processes, s.log = s.readings[:0], busyProcesses(random), nil
			for _, o := range moving {
				s.readings = append(s.readings, o.Is(o.MinChange*(3+0.3*random.NormFloat64())))
			}
			for _, o := range still {
				s.readings = append(s.readings, o.Is(1))
			}
			if s.tick(); writeOut {
				require.NoError(b, unix.Syncfs(int(folder.Fd())))
			}
		}
	}
	liveADay(false)
	before := written()
	for b.Loop() {
		liveADay(true)
	}
	b.ReportMetric((written()-before)/1e6/float64(b.N), "MB/day")
}
