//go:build soak && linux

package soak

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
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

// growTenfold measures a sample of the usual number of things, and of ten times as many. The
// witness must show that share of them, so that nothing is cheap for being left out.
func growTenfold(t *testing.T, things string, usual int, witness string, share float64, add func(*workload.Load, int) error) {
	var load workload.Load
	defer load.Stop()
	var cpu []time.Duration
	var resident []string
	present := 0
	for _, count := range []int{usual, 10 * usual} {
		require.NoError(t, add(&load, count-present))
		present = count
		d := newDaemon(t, t.TempDir())
		d.interval = "1s"
		d.start()
		d.await("a count of the "+things, func(s query.Status) bool { return observable(s, witness).Value != nil })
		require.InEpsilon(t, share*float64(count), *observable(d.status(), witness).Value, 0.02)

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
