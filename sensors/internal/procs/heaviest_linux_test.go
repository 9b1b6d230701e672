package procs

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/workload"
	"homeostat/sensors/internal/sensing"
)

// BenchmarkHeaviest reports the processor time of a sample with 2,000 sleeping processes, apart from their
// listing, which other sensors need anyway.
func BenchmarkHeaviest(b *testing.B) {
	var load workload.Load
	defer load.Stop()
	require.NoError(b, load.AddProcesses(2000))
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	table, round := new(Table), sensing.Round{Root: "/", Now: time.Now}
	sensor := NewHeaviest(table)
	sample := func() time.Duration {
		round.Number++
		source, err := table.Open(round)
		require.NoError(b, err)
		source.Close()
		before := used()
		_, err = sensor.Read(b.Context(), round)
		require.NoError(b, err)
		return used() - before
	}
	first, total := sample(), time.Duration(0)
	for b.Loop() {
		total += sample()
	}
	b.ReportMetric(first.Seconds()*1000, "first-cpu-ms")
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "cpu-ms/op")
}
