package store

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
)

func TestMain(m *testing.M) {
	// Each case writes real blocks. -rapid.checks on the command line asks for more.
	if err := flag.Set("rapid.checks", "25"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const day = 24 * time.Hour

var (
	start     = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	farFuture = start.AddDate(200, 0, 0)
)

// fixture is a history of the series a and b, whose values follow from their times.
type fixture struct {
	*History
	t   require.TestingT
	dir string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) open() {
	folder, err := Lock(f.dir)
	require.NoError(f.t, err)
	f.History, err = folder.OpenHistory(70*day, []string{"a", "b"})
	require.NoError(f.t, err)
}

func (f *fixture) close() {
	require.NoError(f.t, f.Close())
	require.NoError(f.t, f.folder.Close())
}

func valueAt(t time.Time) float64 { return float64(t.Unix() % 1009) }

func (f *fixture) put(t time.Time) error {
	return f.Append(t, []Point{{"a", valueAt(t)}, {"b", -valueAt(t)}})
}

// fill stores count rounds and returns the time of the next.
func (f *fixture) fill(t time.Time, step time.Duration, count int) time.Time {
	for range count {
		require.NoError(f.t, f.put(t))
		t = t.Add(step)
	}
	return t
}

// times returns the Unix times of a's samples, checking their values and order.
func (f *fixture) times() (times []int64) {
	require.NoError(f.t, f.Scan(time.Time{}, farFuture, func(name string, t time.Time, v float64) {
		if name == "a" {
			require.Equal(f.t, valueAt(t), v)
			times = append(times, t.Unix())
		}
	}))
	require.True(f.t, slices.IsSorted(times))
	return times
}

func (f *fixture) promtoolSamples(t *testing.T) int {
	promtool := testenv.NeedProgram(t, "promtool")
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(f.History.dir)))
	out, err := exec.Command(promtool, "tsdb", "dump", dir).CombinedOutput()
	require.NoError(t, err, "%s", out)
	last := f.held().last
	require.Contains(t, string(out), fmt.Sprintf("{__name__=\"a\"} %v %d\n", valueAt(time.UnixMilli(last)), last))
	return bytes.Count(out, []byte(`{__name__="a"}`))
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

func flipAt(offset int) func([]byte) []byte {
	return func(data []byte) []byte { data[offset] ^= 0xff; return data }
}

func zero(data []byte) []byte { return make([]byte, len(data)) }

func TestPromtoolReadsBlocksAndLogAcrossRestarts(t *testing.T) {
	f := newFixture(t)
	next := f.fill(start, 5*time.Minute, 700)
	f.close()
	f.open()
	f.fill(next, 5*time.Minute, 50)
	require.Len(t, f.blocks, 2)
	require.Equal(t, 750, f.promtoolSamples(t))
}

func TestPruningGoesByWhatIsHeldAndNotByTheClock(t *testing.T) {
	f := newFixture(t)
	f.Retention = 3 * day
	next := f.fill(start, time.Hour, 48)
	next = f.fill(next.AddDate(50, 0, 0), time.Hour, 2)
	require.Len(t, f.times(), 50)
	f.fill(next, time.Hour, 24*6)
	require.InDelta(t, 24*4.5, len(f.times()), 13)
}

func TestSampleNoLaterThanTheNewestIsRefused(t *testing.T) {
	f := newFixture(t)
	f.fill(start, time.Minute, 1)
	require.ErrorIs(t, f.put(start), ErrNotLater)
	require.ErrorIs(t, f.put(start.Add(-6*time.Hour)), ErrNotLater)
	require.Len(t, f.times(), 1)
}

func TestDamagedLogIsSetAsideAndReadPastTheDamage(t *testing.T) {
	for name, c := range map[string]struct {
		change func([]byte) []byte
		least  int
	}{
		"in the middle":     {flipAt(40_000), 3000},
		"where it is named": {flipAt(12), 3000},
		"torn end":          {func(data []byte) []byte { return data[:len(bytes.TrimRight(data, "\x00"))-3] }, 3999},
		"zeroed":            {zero, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			next := f.fill(start, time.Second, 4000)
			f.close()
			var damaged []byte
			edit(t, filepath.Join(f.wal.dir, "00000000"), func(data []byte) []byte { damaged = c.change(data); return damaged })
			f.open()
			f.fill(next, time.Second, 1)

			kept := len(f.times())
			require.Greater(t, kept, c.least)
			require.Equal(t, kept, f.promtoolSamples(t))
			aside, _ := filepath.Glob(filepath.Join(f.dir, "damaged/*-wal/00000000"))
			require.Len(t, aside, 1)
			original, err := os.ReadFile(aside[0])
			require.NoError(t, err)
			require.Equal(t, damaged, original)
		})
	}
}

func TestDamagedBlockIsSetAsideAndItsReadablePartKept(t *testing.T) {
	for file, c := range map[string]struct {
		change func([]byte) []byte
		lost   int
	}{
		"meta.json":     {zero, 0},
		"chunks/000001": {flipAt(30), samplesPerChunk},
		"index":         {func(data []byte) []byte { return data[:20] }, 288},
	} {
		t.Run(file, func(t *testing.T) {
			f := newFixture(t)
			next := f.fill(start, 5*time.Minute, 600)
			f.close()
			edit(t, filepath.Join(f.blocks[0].dir, file), c.change)
			f.open()
			require.Len(t, f.times(), 600-c.lost)
			f.fill(next, time.Minute, 1)
			_, aside := f.folder.Damaged()
			require.Equal(t, 1, aside)
			require.Equal(t, 601-c.lost, f.promtoolSamples(t))
		})
	}
}

func TestCrashWhileSealingRepeatsNoSample(t *testing.T) {
	f := newFixture(t)
	next := f.fill(start, time.Hour, 24)
	saved := t.TempDir()
	require.NoError(t, os.CopyFS(saved, os.DirFS(f.wal.dir)))
	require.NoError(t, f.seal())
	f.close()
	require.NoError(t, os.CopyFS(f.wal.dir, os.DirFS(saved)))
	f.open()
	f.fill(next, time.Hour, 2)
	require.Len(t, f.times(), 26)
}

func TestNoRunOfClockStepsAndRestartsLosesAStoredSample(t *testing.T) {
	steps := []time.Duration{time.Minute, time.Minute, time.Hour, -6 * time.Hour, 3 * day, -3 * day, 3650 * day, -3650 * day}
	rapid.Check(t, func(rt *rapid.T) {
		f := &fixture{t: rt, dir: t.TempDir()}
		f.open()
		defer f.close()
		now, stored := start, map[int64]bool{}
		for _, step := range rapid.SliceOfN(rapid.SampledFrom(steps), 1, 5).Draw(rt, "steps") {
			now = now.Add(step)
			_, err := f.SetAsideFuture(now)
			require.NoError(rt, err)
			_, err = f.RecallFuture(now)
			require.NoError(rt, err)
			if err := f.put(now); err == nil {
				stored[now.Unix()] = true
			} else {
				_, newest := f.Bounds()
				require.LessOrEqual(rt, newest.Sub(now), FutureTolerance)
			}
			if rapid.Bool().Draw(rt, "restart") {
				f.close()
				f.open()
			}
		}
		for _, at := range f.times() {
			delete(stored, at)
		}
		aside, _, _ := listBlocks(f.folder.Future())
		for _, b := range aside {
			require.Empty(rt, readBlocks([]block{b}, nil, always, func(_ string, at int64, _ float64) { delete(stored, at/1000) }))
		}
		require.Empty(rt, stored)
	})
}

func TestJournalKeepsItsReadableLines(t *testing.T) {
	f := newFixture(t)
	journal, err := f.folder.OpenJournal()
	require.NoError(t, err)
	journal.Add(series.Period{From: start, To: start.Add(time.Hour)})
	journal.Add(series.Period{From: start.Add(day), To: start.Add(2 * day), Observables: []string{"a"}})
	require.NoError(t, journal.Save())
	edit(t, f.folder.path(journalFile), flipAt(0))

	journal, err = f.folder.OpenJournal()
	require.NoError(t, err)
	require.NoError(t, journal.Save())
	periods := journal.Periods()
	require.True(t, periods.At(start.Add(day)).Cover("a"))
	require.False(t, periods.At(start.Add(day)).Cover("b"))
	require.False(t, periods.At(start.Add(2*day)).Cover("a"))
	_, aside := f.folder.Damaged()
	require.Equal(t, 1, aside)
}
