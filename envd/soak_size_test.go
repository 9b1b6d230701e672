//go:build soak && linux

package envd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/series"
	"homeostat/internal/testutil/soaktest"
)

func TestSoakDaemonSeries(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	t.Setenv("TMPDIR", soaktest.Tmpfs(t, "size=1g"))
	var usual, tenfold seriesCost
	if !t.Run("100", func(t *testing.T) { usual = costOf(t, 100) }) || !t.Run("1000", func(t *testing.T) { tenfold = costOf(t, 1000) }) {
		return
	}
	table := soaktest.NewTable(t, "100 series", "Usual", "Ten times", "Ratio")
	table.Tenfold(t, "CPU for a calm sample, ms", usual.calm, tenfold.calm)
	table.Tenfold(t, "CPU for a sample with all series anomalous, ms", usual.storm, tenfold.storm)
	table.Tenfold(t, "CPU to rebuild the models, ms", usual.rebuild, tenfold.rebuild)
	table.Row("Live heap, MiB", soaktest.MiB(usual.heap), soaktest.MiB(tenfold.heap), "")
	table.Row("Disk, MiB", soaktest.MiB(usual.disk), soaktest.MiB(tenfold.disk), "")
}

type seriesCost struct {
	calm, storm, rebuild time.Duration
	heap                 uint64
	disk                 int64
}

// costOf runs busy series for over a day, with its checkpoints and blocks, and then lets all of them leap.
func costOf(t *testing.T, count int) (cost seriesCost) {
	const calmSamples, stormSamples = 1600, 20
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(hook.Close)
	s, random := simulate(t, time.Minute, fmt.Sprintf("[webhook]\nurl = %q", hook.URL)), soaktest.Random()
	for i := range count {
		s.readings = append(s.readings, series.Observable{Name: fmt.Sprint("x", i), MinChange: 5}.Is(0))
	}
	take := func(samples int, level float64) time.Duration {
		before := cpuTime(t)
		for range samples {
			for i := range s.readings {
				s.readings[i].Value = level + 10*random.NormFloat64()
			}
			s.tick()
		}
		return (cpuTime(t) - before) / time.Duration(samples)
	}
	cost.calm = take(calmSamples, 100)
	require.Len(t, s.feed.latest.Observables, count)
	require.Equal(t, count*calmSamples, s.stored())

	s.archive.Relearn("a test asks")
	cost.rebuild = take(1, 100)
	require.EqualValues(t, calmSamples+1, s.observable("x0").Samples)

	cost.storm = take(stormSamples, 5000)
	require.Subset(t, s.classes(), []string{"x0_high_anomalous", fmt.Sprintf("x%d_high_anomalous", count-1)})
	require.NotEmpty(t, s.alerts.state.Incidents)
	for _, notice := range s.feed.latest.Diagnostics {
		require.False(t, notice.Failing, "%v", notice)
	}

	runtime.GC()
	runtime.GC() // The second empties the pools.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	cost.heap = memory.HeapAlloc
	_, cost.disk = soaktest.Files(s.root)
	return cost
}

func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
