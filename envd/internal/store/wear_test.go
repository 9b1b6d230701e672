package store

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"homeostat/internal/series"

	"github.com/prometheus/prometheus/tsdb/wlog"
	"github.com/stretchr/testify/require"
)

func TestWrongTimeInABlocksMetaCostsNoSample(t *testing.T) {
	for key, wrong := range map[string]string{"minTime": `$1: 0`, "maxTime": `$1: 3772409600000`} {
		f := newFixture(t)
		next := f.fill(start, time.Hour, 60)
		path := filepath.Join(f.blocks[1].dir, "meta.json")
		f.close()
		meta, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, regexp.MustCompile(`("`+key+`"): \d+`).ReplaceAll(meta, []byte(wrong)), 0o600))
		f.open()
		f.fill(next, time.Hour, 30)
		stored := 0
		require.NoError(t, f.Scan(time.Time{}, farFuture, func(string, time.Time, float64) { stored++ }))
		require.Equal(t, 2*90, stored, key)
		_, aside := f.folder.Damaged()
		require.Equal(t, 1, aside, key)
	}
}

func TestCrashLoopDoesNotPileUpLogFiles(t *testing.T) {
	f := newFixture(t)
	next := f.fill(start, time.Second, 1)
	f.close()
	for n := 1; n < blockLogFiles; n++ {
		require.NoError(t, os.WriteFile(wlog.SegmentName(f.wal.dir, n), nil, 0o600))
	}
	f.open()
	f.fill(next, time.Second, 1)
	files, err := os.ReadDir(f.wal.dir)
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.Len(t, f.blocks, 1)
}

func TestEmptiedJournalIsDamageButAJournalWithoutPeriodsIsNot(t *testing.T) {
	f := newFixture(t)
	damaged := func() int {
		j, err := f.folder.OpenJournal()
		require.NoError(t, err)
		j.Add(series.Period{From: start, To: farFuture})
		require.NoError(t, j.Save())
		j.Remove(0)
		require.NoError(t, j.Save())
		_, count := f.folder.Damaged()
		return count
	}
	require.Zero(t, damaged()+damaged())
	require.NoError(t, os.WriteFile(f.folder.path(journalFile), nil, 0o600))
	require.Equal(t, 1, damaged())
}

func TestNamesOfANewerVersionAreRefused(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, os.WriteFile(f.folder.path("names.json"), []byte(`{"version":2,"names":[]}`), 0o600))
	_, err := f.folder.LoadNames()
	require.ErrorContains(t, err, "newer release")
	require.FileExists(t, f.folder.path("names.json"))
}

func TestKillWhileTheLogIsPaddedIsNoDamage(t *testing.T) {
	f := newFixture(t)
	f.fill(start, time.Second, 10)
	f.close()
	require.NoError(t, os.Truncate(wlog.SegmentName(f.wal.dir, 0), 8<<10))
	f.open()
	require.False(t, f.wal.damaged)
}
