//go:build soak && linux

package envd

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/store"
	"homeostat/envd/internal/timeline"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/soaktest"
)

const hurriedSeries = 10

// hurriedValue depends on nothing else, so that every process sees the same host.
func hurriedValue(name string, t time.Time) float64 {
	random := rand.New(rand.NewPCG(uint64(t.Unix()), uint64(name[1])))
	return 100 + 10*random.NormFloat64()
}

// hurry opens a daemon whose every sample is an hour after the last that it stored. So it does
// little but write checkpoints and evidence, seal blocks and prune them.
func hurry(t *testing.T, root string) *simulation {
	s := &simulation{t: t, root: root, interval: time.Hour, clock: monday}
	require.NoError(t, statedir.Under(root).MakeForDaemon())
	s.writeSettings("retention = '3d'")
	s.start()
	if _, newest := s.archive.Bounds(); !newest.IsZero() {
		s.clock = newest.Add(s.interval)
	}
	return s
}

func (s *simulation) hurryUntil(end time.Time) {
	for values := map[string]float64{}; s.clock.Before(end); s.log = nil {
		for i := range hurriedSeries {
			name := fmt.Sprint("x", i)
			values[name] = hurriedValue(name, s.clock)
		}
		s.sample(values)
	}
}

// A real daemon spends too little of its time on upkeep for a random kill to find it there.
func TestSoakDaemonKillsInUpkeep(t *testing.T) {
	const victim = "HOMEOSTAT_SOAK_VICTIM"
	if root := os.Getenv(victim); root != "" {
		for s := hurry(t, root); ; s.hurryUntil(s.clock.Add(s.interval)) {
			_, err := os.Stdout.Write([]byte{byte(s.clock.UTC().Hour())})
			require.NoError(t, err)
		}
	}
	if !soaktest.Isolated(t) {
		return
	}
	root, random := soaktest.Tmpfs(t, "size=64m"), soaktest.Random()
	var inBlock, inFile int
	var end time.Time
	for range *soaktest.Kills {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stderr = append(os.Environ(), victim+"="+root), os.Stderr
		hours, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		// Half of the kills are aimed at midnight's sample, which seals a block.
		_, err = bufio.NewReader(hours).ReadBytes(byte(random.IntN(2) * random.IntN(24)))
		require.NoError(t, err)
		time.Sleep(time.Duration(random.Int64N(int64(15 * time.Millisecond))))
		require.NoError(t, child.Process.Kill())
		require.EqualError(t, child.Wait(), "signal: killed")

		files, _ := soaktest.Files(root)
		if slices.ContainsFunc(files, func(path string) bool { return strings.Contains(path, ".tmp/") }) {
			inBlock++
		} else if slices.Contains(files, "envd/.checkpoint.tmp") {
			inFile++
		}
		if published, err := feed.Read(statedir.Under(root).Run); err == nil {
			end = published.Time
			requireWholeHistory(t, root, end)
			requireWholeTimeline(t, root, end)
		} else {
			require.ErrorIs(t, err, os.ErrNotExist)
		}
	}

	require.Positive(t, inBlock, "the kills missed their aim")

	killed, undisturbed := hurry(t, root), hurry(t, soaktest.Tmpfs(t, "size=64m"))
	for _, s := range []*simulation{killed, undisturbed} {
		s.hurryUntil(end.Add(2 * day))
	}
	for _, name := range undisturbed.defined() {
		require.True(t, slices.Equal(undisturbed.modelOf(name), killed.modelOf(name)), "the model of %s differs from that of a daemon that was never killed", name)
	}
	killed.stop()
	undisturbed.stop()
	files, _ := soaktest.Files(root)
	for _, path := range files {
		require.NotContains(t, path, ".tmp")
		if strings.Contains(path, "/damaged/") {
			require.Contains(t, path, "-wal/", "a kill can tear only the log's last record")
		}
	}
	soaktest.NewTable(t, "Kills", "In a block's writing or pruning", "In a checkpoint's writing", "Simulated days", "Set aside").
		Row(*soaktest.Kills, inBlock, inFile, int(end.Sub(monday)/day), killed.damaged())
}

// requireWholeHistory looks for every sample of the three days up to end. It reads a copy, since
// opening a folder tidies it.
func requireWholeHistory(t *testing.T, root string, end time.Time) {
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	require.NoError(t, os.CopyFS(dir+"/history", os.DirFS(root+"/envd/history")))
	folder, err := store.Lock(dir)
	require.NoError(t, err)
	defer folder.Close()
	history, err := folder.OpenHistory(3*day, nil)
	require.NoError(t, err)
	defer history.Close()
	found := 0
	require.NoError(t, history.Scan(end.Add(-3*day), end, func(name string, at time.Time, value float64) {
		require.Equal(t, hurriedValue(name, at), value)
		found++
	}))
	require.Equal(t, hurriedSeries*int(min(3*day, end.Sub(monday)+time.Hour)/time.Hour), found)
}

// requireWholeTimeline allows a sample two frames, as when a kill came between its frame and its values.
func requireWholeTimeline(t *testing.T, root string, end time.Time) {
	found := map[int64]bool{}
	require.NoError(t, timeline.Scan(t.Context(), root+"/envd", end.Add(-3*day), func(f *timeline.Frame) bool {
		found[f.Time.Unix()] = true
		return true
	}))
	for at := end; !at.Before(monday) && end.Sub(at) < 3*day; at = at.Add(-time.Hour) {
		require.True(t, found[at.Unix()], "the verdicts of %v are lost", at)
	}
}
