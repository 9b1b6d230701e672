package runlog

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// FuzzSegment checks that, whatever a segment holds, the next record is stored and the readable ones stay.
func FuzzSegment(f *testing.F) {
	started := time.Date(2026, 3, 7, 9, 5, 0, 0, time.UTC)
	line, err := Encode(Record{Sequence: 1, Started: started, Policy: "/old"})
	require.NoError(f, err)
	f.Add(slices.Concat(line, []byte("x\n"), line[:20]))
	log := Log{Dirs: statedir.Under(f.TempDir())}
	require.NoError(f, os.MkdirAll(log.folder(), 0o700))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) >= segmentBytes {
			return
		}
		require.NoError(t, os.WriteFile(log.segment(1), data, 0o600))
		before, _ := readFile(log.segment(1))
		if err := log.append(Record{Started: started, Policy: "/new"}); err != nil {
			require.ErrorIs(t, err, statefile.ErrNewer)
			return
		}
		after, _ := readFile(log.segment(1))
		require.Len(t, after, len(before)+1)
		require.Equal(t, "/new", after[len(before)].Policy)
	})
}
