//go:build soak && linux

package soak

import (
	"bytes"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/testutil/soaktest"
	"homeostat/internal/testutil/testenv"
)

const afterCrash = "did not stop in good order"

func TestSoakDaemonKills(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	d, random := newDaemon(t, t.TempDir()), soaktest.Random()
	upTo := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
	d.hook.reset(true)
	d.start()
	d.await("the warm-up", func(s query.Status) bool { return observable(s, "dial").Samples > 125 })
	d.set("dial", 5000)
	d.set("gauge", 500)
	d.awaitClass("dial_high_anomalous")
	heldFrom := time.Now()
	d.set("dial", 10)
	d.await("an alert to wait", func(s query.Status) bool { return hasNotice(s, "webhook") })
	d.kill()

	published := map[int64]bool{}
	var starting, sampling, stopping int
	for n := range *soaktest.Kills {
		if n == *soaktest.Kills/2 { // The alert waits through half of the kills, and is old news in the rest.
			d.hook.reset(false)
			d.start()
			testenv.Eventually(t, "the alert", func() bool { return len(d.hook.aboutGauge()) > 0 })
			d.stop()
		}
		before := d.status()
		d.launch()
		switch random.IntN(3) {
		case 0:
			upTo(60 * time.Millisecond)
		case 1:
			d.awaitSample()
			upTo(200 * time.Millisecond)
		case 2:
			d.awaitSample()
			require.NoError(t, d.process.Process.Signal(syscall.SIGTERM))
			upTo(25 * time.Millisecond)
		}
		d.kill()

		after := d.status()
		switch {
		case after.Time.Equal(before.Time):
			starting++
			continue
		case after.Stopped:
			stopping++
		default:
			sampling++
		}
		require.Equal(t, !before.Stopped, strings.Contains(d.log(), afterCrash), d.log())
		if time.Since(heldFrom) < 14*time.Minute {
			require.Contains(t, after.Classes, "dial_high_anomalous")
		}
		if observable(after, "dial").Value != nil {
			published[after.Time.UnixMilli()] = true
		}
	}

	d.start()
	d.stop()
	stored := d.storedTimes("dial")
	for at := range published {
		require.True(t, stored[at], "the sample published at %v is not in history", time.UnixMilli(at))
	}
	require.EqualValues(t, len(stored), observable(d.status(), "dial").Samples, "each stored sample is learned once")
	opened := slices.DeleteFunc(d.hook.aboutGauge(), func(body []byte) bool { return !bytes.Contains(body, []byte(`"kind":"opened"`)) })
	require.Len(t, opened, 1, "the limit is told once")
	files, _ := soaktest.Files(d.state)
	var setAside, segments int
	for _, path := range files {
		require.NotContains(t, path, ".tmp")
		if strings.Contains(path, "/damaged/") {
			require.Contains(t, path, "-wal/", "a kill can tear only the log's last record")
			setAside++
		} else if strings.Contains(path, "/wal/") {
			segments++
		}
	}
	require.LessOrEqual(t, segments, 128, "each start adds a file to the log, and all are open while it is read")
	soaktest.NewTable(t, "Kills", "Before the first sample", "After it", "After the last feed", "Samples stored", "Files set aside").
		Row(*soaktest.Kills, starting, sampling, stopping, len(stored), setAside)
}
