package lock

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statefile"
)

func FuzzFile(f *testing.F) {
	now := time.Date(2026, 3, 7, 9, 5, 0, 0, time.UTC)
	seed := record{key: keyOf("a"), finished: now.UnixNano(), keepDays: 1}.encode()
	f.Add(append(encodeHeader(version), seed[:]...))
	path := filepath.Join(f.TempDir(), "locks")
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		require.NoError(t, err)
		defer file.Close()
		open := func() *Table {
			table := &Table{file: file, end: recordSize}
			table.Now, table.Warn = func() time.Time { return now }, func(string) {}
			return table
		}
		table := open()
		live, _, err := table.scan()
		if err != nil {
			require.ErrorIs(t, err, statefile.ErrNewer)
			return
		}
		require.NoError(t, table.rewrite(live))
		again, untidy, err := open().scan()
		require.NoError(t, err)
		require.False(t, untidy)
		require.True(t, slices.Equal(live, again))
	})
}
