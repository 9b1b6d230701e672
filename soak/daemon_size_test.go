//go:build soak && linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/testutil/soaktest"
	"homeostat/internal/testutil/workload"
)

func TestSoakDaemonProcesses(t *testing.T) {
	if soaktest.Isolated(t) {
		growTenfold(t, "processes", 2000, "rootprocs", 1, (*workload.Load).AddProcesses)
	}
}

// A connection on loopback is two sockets, of which one is on port 80.
func TestSoakDaemonSockets(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	const batch = 10_000 // One address has too few ports for them all.
	var address byte
	growTenfold(t, "sockets", batch, "www_in", 0.5, func(load *workload.Load, sockets int) error {
		for range sockets / batch {
			address++
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, address), Port: 80})
			require.NoError(t, err)
			t.Cleanup(func() { _ = listener.Close() })
			require.NoError(t, load.AddConnections(listener, batch/2))
		}
		return nil
	})
}

// Beyond the limit of 256 services, the rest must be counted in a note.
func TestSoakDaemonServices(t *testing.T) {
	if !soaktest.Confined(t) {
		return
	}
	const limit, processesEach = 256, 4
	var load workload.Load
	defer load.Stop()
	measureTenfold(t, "services", 50, func(d *daemon, count int) {
		require.NoError(t, load.AddProcesses(processesEach*count-load.Processes()))
		require.NoError(t, load.Spread(count))
		d.start()
		d.await("each service's memory", func(s query.Status) bool { return measured(s, "svc_mem_load") == min(count, limit) })
		if count > limit {
			require.Contains(t, fmt.Sprint(d.status().Notices), fmt.Sprint(count-limit, " services are left out"))
		}
	})
}

// An endpoint may give 200 series, so there is one for each 200.
func TestSoakDaemonScrapes(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	const each = 200
	begun := time.Now()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for n := range each / 2 {
			fmt.Fprintf(w, "# TYPE done%d_total counter\ndone%[1]d_total %d\n# TYPE queue%[1]d gauge\nqueue%[1]d %[3]d\n", n, time.Since(begun).Milliseconds(), rand.IntN(100))
		}
	}))
	defer endpoint.Close()
	measureTenfold(t, "scraped series", each, func(d *daemon, count int) {
		settings, err := os.ReadFile(d.file("envd.toml"))
		require.NoError(t, err)
		for n := range count / each {
			settings = fmt.Appendf(settings, "[[scrape]]\nname = 'app%d'\nurl = %q\n", n, endpoint.URL)
		}
		d.set("envd.toml", string(settings))
		d.start()
		d.await("each series", func(s query.Status) bool { return measured(s, "app") >= count })
	})
}

// measured counts the observables that have a value, and a name that starts so.
func measured(s query.Status, prefix string) (count int) {
	for _, o := range s.Observables {
		if o.Value != nil && strings.HasPrefix(o.Name, prefix) {
			count++
		}
	}
	return count
}

// growTenfold measures a sample of the usual number of things, and of ten times as many. The
// witness must show that share of them, so that nothing is cheap for being left out.
func growTenfold(t *testing.T, things string, usual int, witness string, share float64, add func(*workload.Load, int) error) {
	var load workload.Load
	defer load.Stop()
	present := 0
	measureTenfold(t, things, usual, func(d *daemon, count int) {
		require.NoError(t, add(&load, count-present))
		present = count
		d.start()
		d.await("a count of the "+things, func(s query.Status) bool { return observable(s, witness).Value != nil })
		require.InEpsilon(t, share*float64(count), *observable(d.status(), witness).Value, 0.02)
	})
}

// measureTenfold has start give a new daemon so many things, start it, and see that it has found them.
func measureTenfold(t *testing.T, things string, usual int, start func(d *daemon, count int)) {
	var cpu []time.Duration
	var resident []string
	for _, count := range []int{usual, 10 * usual} {
		d := newDaemon(t, t.TempDir())
		d.interval = "1s"
		start(d, count)

		const samples = 10
		d.awaitSample()
		before := d.cpu()
		for last, taken := d.status().Time, 0; taken < samples; taken++ {
			d.await("a sample", func(s query.Status) bool { return s.Time.After(last) })
			last = d.status().Time
		}
		cpu = append(cpu, (d.cpu()-before)/samples)
		proc, err := procfs.NewProc(d.process.Process.Pid)
		require.NoError(t, err)
		status, err := proc.NewStatus()
		require.NoError(t, err)
		resident = append(resident, soaktest.MiB(status.VmHWM))
		d.stop()
	}
	table := soaktest.NewTable(t, fmt.Sprint(usual, " ", things), "Usual", "Ten times", "Ratio")
	table.Tenfold(t, "CPU for a sample, ms", cpu[0], cpu[1])
	table.Row("Peak resident, MiB", resident[0], resident[1], "")
}

// cpu is the time for which the daemon's threads have run. The figure in /proc/PID/stat is too coarse.
func (d *daemon) cpu() (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", d.process.Process.Pid))
	require.NoError(d.t, err)
	for _, path := range threads {
		text, err := os.ReadFile(path)
		require.NoError(d.t, err)
		var running time.Duration
		_, err = fmt.Sscan(string(text), &running)
		require.NoError(d.t, err)
		total += running
	}
	return total
}
