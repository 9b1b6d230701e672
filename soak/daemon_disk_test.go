//go:build soak && linux

package soak

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/testutil/soaktest"
	"homeostat/internal/testutil/testenv"
)

// The feed is on the full disk too, which is the harder case.
func TestSoakDaemonFullDisk(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	table := soaktest.NewTable(t, "The disk has", "Then", "Published while full", "Of those, lost")
	for _, lack := range []struct {
		name     string
		fileSize int
	}{{"no bytes", 1 << 20}, {"no inodes", 0}} {
		for _, ending := range []string{"room returns", "a restart", "a kill"} {
			t.Run(lack.name+", "+ending, func(t *testing.T) {
				published, lost := fillDisk(t, lack.fileSize, ending)
				table.Row(lack.name, ending, published, lost)
			})
		}
	}
}

func fillDisk(t *testing.T, fileSize int, ending string) (published, lost int) {
	d := newDaemon(t, soaktest.Tmpfs(t, "size=16m,nr_inodes=400"))
	refused := func(s query.Status) bool { return hasNotice(s, "history") }
	watch := func(samples int) (times []int64) {
		for len(times) < samples {
			d.awaitSample()
			if s := d.status(); observable(s, "dial").Value != nil {
				times = append(times, s.Time.UnixMilli())
			}
		}
		return times
	}
	d.start()
	d.awaitSample()
	before := d.storedTimes("dial")

	free := soaktest.Fill(t, d.state, fileSize)
	d.await("the complaint", refused)
	require.Contains(t, d.log(), "no space left on device")
	d.set("gauge", 500)
	whileFull := watch(20)
	d.awaitClass("gauge_high_limit")
	testenv.Eventually(t, "the alert", func() bool { return len(d.hook.aboutGauge()) > 0 })

	kept := whileFull
	if ending != "room returns" {
		map[string]func(){"a restart": d.stop, "a kill": d.kill}[ending]()
		soaktest.Fill(t, d.state, fileSize) // Whatever the daemon let go is taken too.
		d.start()
		d.await("the complaint after a start", refused)
		require.Contains(t, d.log(), "are missing from history")
		kept = watch(20)
		whileFull = slices.Concat(whileFull, kept)
	}
	free()
	d.await("recovery", func(s query.Status) bool { return !refused(s) })
	d.kill()

	d.start()
	stored := d.storedTimes("dial")
	for at := range before {
		require.True(t, stored[at], "a sample from before the disk filled is lost")
	}
	for _, at := range whileFull {
		if !stored[at] {
			require.NotContains(t, kept, at, "the sample of %v waited in memory, and is lost", time.UnixMilli(at))
			lost++
		}
	}
	for _, at := range kept {
		m, err := lookback.Folder(d.state+"/envd").At(t.Context(), time.UnixMilli(at))
		require.NoError(t, err)
		require.True(t, m.Judged && m.Time.UnixMilli() == at, "the verdicts of %v waited in memory, and are lost", time.UnixMilli(at))
	}
	require.NoDirExists(t, d.state+"/envd/damaged")
	d.stop()
	return len(whileFull), lost
}
