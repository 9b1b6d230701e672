package store

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"homeostat/internal/series"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func seriesA(from time.Time, step time.Duration, count int) series.History {
	s := series.History{Name: "a"}
	for i := range count {
		t := from.Add(time.Duration(i) * step)
		s.Times, s.Values = append(s.Times, t.UnixMilli()), append(s.Values, valueAt(t))
	}
	return s
}

func (f *fixture) stage(now time.Time, s series.History) (im *Import, added int) {
	im, err := f.BeginImport(now)
	require.NoError(f.t, err)
	for _, piece := range im.Room.Plan([]series.History{s}) {
		counts, err := im.Stage(context.Background(), []series.History{s.Between(piece.First, piece.Last)})
		require.NoError(f.t, err)
		added += counts[0]
	}
	return im, added
}

func (f *fixture) imports(now time.Time, s series.History) int {
	im, added := f.stage(now, s)
	defer f.EndImport(im)
	changed, err := f.CommitImport(im)
	require.NoError(f.t, err)
	require.Equal(f.t, added > 0, changed)
	return added
}

func TestImportKeepsWhatWasStoredAndChangesNothingWhenRepeated(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		f := &fixture{t: rt, dir: t.TempDir()}
		f.open()
		defer f.close()
		minutes := func(label string, least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(rt, label)) * time.Minute
		}
		f.Retention = minutes("retention", 24*60, 72*60)
		now := f.fill(start, minutes("step", 1, 40), 15)
		now = f.fill(now.Add(minutes("outage", 0, 3000)), minutes("later step", 1, 40), 15)
		stored := f.times()

		s := seriesA(start.Add(minutes("offset", -3000, 1000)), minutes("imported step", 1, 120), 60)
		added := f.imports(now, s)
		require.Zero(rt, f.imports(now, s))
		require.NoError(rt, f.prune())
		after := f.times()
		require.Len(rt, slices.Compact(after), len(stored)+added)
		require.Subset(rt, after, stored)
		require.Less(rt, after[len(after)-1], now.Unix())
	})
}

func TestImportFillsAnOutageButNotTheMinutesBetweenSamples(t *testing.T) {
	f := newFixture(t)
	next := f.fill(start, time.Minute, 61)
	now := f.fill(next.Add(59*time.Minute), time.Minute, 61)
	require.Equal(t, 6, f.imports(now, seriesA(start.Add(30*time.Second), 10*time.Minute, 18)))
	f.fill(now, time.Minute, 2)
	require.Len(t, f.times(), 130)
	require.Equal(t, 130, f.promtoolSamples(t))
}

func TestImportTakesTheNewestThatRetentionHasRoomFor(t *testing.T) {
	f := newFixture(t)
	f.Retention = 2 * day
	now := f.fill(start, time.Hour, 25)
	require.Equal(t, 24, f.imports(now, seriesA(start.Add(-9*day), time.Hour, 12*24)))
	require.Equal(t, start.Add(-day).Unix(), f.times()[0])
}

func TestCrashLeavesAllOfAnImportOrNone(t *testing.T) {
	for _, committed := range []bool{false, true} {
		f := newFixture(t)
		now := f.fill(start, time.Minute, 10)
		im, added := f.stage(now, seriesA(start.Add(-4*day), time.Hour, 72))
		_, err := f.BeginImport(now)
		require.ErrorContains(t, err, "another import")
		if committed { // The crash comes when one of the three blocks has been moved.
			first := im.staged[0].dir
			require.NoError(t, os.Rename(first, filepath.Join(f.History.dir, filepath.Base(first))))
			require.NoError(t, os.Rename(im.dir, filepath.Join(f.History.dir, committedDir)))
		} else {
			added = 0
		}
		f.close()
		f.open()
		require.Len(t, f.times(), 10+added)
		require.NoDirExists(t, im.dir)
	}
}

func TestImportIsRefusedIfTheClockStepsBackUnderIt(t *testing.T) {
	f := newFixture(t)
	im, _ := f.stage(start, seriesA(start.Add(-time.Hour), time.Minute, 60))
	f.fill(start.Add(-30*time.Minute), time.Minute, 2)
	_, err := f.CommitImport(im)
	require.ErrorIs(t, err, errHistoryMoved)
	f.EndImport(im)
	require.Len(t, f.times(), 2)
}

func TestBlockLeftTwiceByACrashIsReadOnceAndCountedOnce(t *testing.T) {
	f := newFixture(t)
	f.fill(start, time.Hour, 73)
	want := f.times()
	require.NoError(t, f.copyBlock(f.blocks[2].dir, always))
	f.Retention = 60 * time.Hour
	require.NoError(t, f.prune())
	require.Equal(t, want, f.times())
}

func TestViewOutlastsTheSealingOfItsLog(t *testing.T) {
	f := newFixture(t)
	next := f.fill(start, time.Hour, 30)
	view, err := f.View(time.Time{}, time.Time{})
	require.NoError(t, err)
	f.fill(next, time.Hour, 30)
	count := 0
	view.Scan(t.Context(), []string{"a"}, func(string, time.Time, float64) { count++ })
	f.Release(view)
	require.Equal(t, 30, count)
}
