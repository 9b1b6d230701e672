//go:build soak && linux

package envd

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/testutil/soaktest"
)

// footprint is what the process holds at the end of a week.
type footprint struct{ heap, resident, open, goroutines, disk, files, incidents, series, places, periods int }

func (y *year) footprint() (f footprint) {
	for busy := true; busy; time.Sleep(20 * time.Millisecond) {
		y.between(func() { busy = y.notice("model") != "" || y.recorder.Looked() != nil })
	}
	y.between(func() {
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		open, _ := os.ReadDir("/proc/self/fd")
		files, bytes := soaktest.Files(y.root)
		incidents, _ := evidence.Incidents(y.dirs.Daemon).IDs()
		services, _ := os.ReadFile(y.dirs.Daemon + "/services.json")
		f = footprint{
			heap: int(memory.HeapAlloc), open: len(open), goroutines: runtime.NumGoroutine(),
			disk: int(bytes), files: len(files) - len(incidents), incidents: len(incidents), series: len(y.defined()),
			places: strings.Count(string(services), `"label"`), periods: len(y.overview().Periods),
		}
	})
	self, err := procfs.Self()
	require.NoError(y.t, err)
	stat, err := self.Stat()
	require.NoError(y.t, err)
	f.resident = stat.ResidentMemory()
	return f
}

func TestSoakDaemonYear(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	debug.SetGCPercent(50) // As envd run does.
	y := newYear(t)
	table := soaktest.NewTable(t, "Week", "Live heap, MiB", "Resident, MiB", "Open files", "Goroutines", "Disk, MiB", "Incidents", "Other files", "Series", "Services", "Journal lines")
	var weeks []footprint
	for n := 1; n <= 52; n++ {
		y.liveUntil(y.truth.Add(day))
		y.mishap(n)
		y.liveUntil(y.start.AddDate(0, 0, 7*n))
		f := y.footprint()
		t.Logf("week %d: %+v", n, f)
		y.visit()
		if weeks = append(weeks, f); n == 1 || n%12 == 3 && n > 3 {
			table.Row(n, soaktest.MiB(f.heap), soaktest.MiB(f.resident), f.open, f.goroutines, soaktest.MiB(f.disk), f.incidents, f.files, f.series, f.places, f.periods)
		}
	}
	y.shutDown()

	for name, of := range map[string]func(footprint) int{
		"heap": func(f footprint) int { return f.heap }, "resident memory": func(f footprint) int { return f.resident },
		"open files": func(f footprint) int { return f.open }, "goroutines": func(f footprint) int { return f.goroutines },
		"disk": func(f footprint) int { return f.disk }, "files": func(f footprint) int { return f.files },
		"series": func(f footprint) int { return f.series }, "journal": func(f footprint) int { return f.periods },
		"services": func(f footprint) int { return f.places },
	} {
		median := func(period []footprint) int {
			return of(slices.SortedFunc(slices.Values(period), func(a, b footprint) int { return of(a) - of(b) })[len(period)/2])
		}
		earlier, later := median(weeks[28:40]), median(weeks[40:]) // Mishaps and bursts come every twelve weeks.
		assert.LessOrEqual(t, later, earlier+earlier/20+1, "%s is still growing in the last twelve weeks", name)
	}
	learned := time.Duration(y.observable("loadavg").LearnedSeconds) * time.Second
	require.Greater(t, learned, 9*week, "the model has come through every step of the clock")
	for _, notice := range y.feed.latest.Diagnostics {
		assert.False(t, notice.Failing && notice.Source != "webhook", "%v", notice)
	}
	require.Positive(t, y.alerts.Load())
	require.NoDirExists(t, y.dirs.Daemon+"/damaged")
	most := slices.MaxFunc(weeks, func(a, b footprint) int { return a.series - b.series })
	soaktest.NewTable(t, "Samples", "Alerts delivered", "Services started", "Most series", "Their heap, MiB").
		Row(y.samples, y.alerts.Load(), y.services.lastPID, most.series, soaktest.MiB(most.heap))
}
