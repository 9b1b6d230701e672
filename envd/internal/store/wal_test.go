package store

import (
	"os"
	"testing"
	"time"

	"github.com/prometheus/prometheus/tsdb/wlog"
	"github.com/stretchr/testify/require"
)

func TestSyncAndCloseReachTheLogsEarlierFiles(t *testing.T) {
	f := newFixture(t)
	next := f.fill(start, time.Second, 3)
	f.close()
	f.open()
	f.fill(next, time.Second, 3)
	require.NoError(t, f.Sync())

	// The null device refuses fsync, as a failing disk would.
	earlier := wlog.SegmentName(f.wal.dir, 0)
	require.NoError(t, os.Remove(earlier))
	require.NoError(t, os.Symlink(os.DevNull, earlier))
	require.ErrorContains(t, f.Sync(), earlier)
	require.ErrorContains(t, f.Close(), earlier)
}

func TestRoundIsLoggedOnceWhenTheLogsFolderCannotBeListed(t *testing.T) {
	f := newFixture(t)
	next := f.fill(start, time.Second, 3)
	stray := wlog.SegmentName(f.wal.dir, 7) // The writer refuses to list files that are not in sequence.
	require.NoError(t, os.WriteFile(stray, nil, 0o600))
	require.Error(t, f.put(next))
	require.NoError(t, os.Remove(stray))
	f.fill(next.Add(time.Second), time.Second, 1)

	logged := 0
	_, err := newWAL(f.wal.dir).read(nil, func(string, int64, float64) { logged++ })
	require.NoError(t, err)
	require.Equal(t, 2*5, logged)
}
