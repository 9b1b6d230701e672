package copying

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/rule"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// FuzzCompared checks that, whatever the file holds, it is replaced by what a run has found.
func FuzzCompared(f *testing.F) {
	f.Add([]byte(`{"version":1,"content":[1,18446744073709551615]}`))
	host := &rule.Host{Dirs: statedir.Under(f.TempDir())}
	require.NoError(f, host.Dirs.MakeForAgent())
	f.Fuzz(func(t *testing.T, data []byte) {
		c := newCompared(host, "/from", "/to")
		require.NoError(t, os.WriteFile(c.file.Path(), data, 0o600))
		c.load()
		c.now[7] = true
		c.store()
		if stored, err := c.file.Read(); !errors.Is(err, statefile.ErrNewer) {
			require.Equal(t, []uint64{7}, slices.Compact(stored))
		}
	})
}
