package state

import (
	"bytes"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

func saved(t *testing.T) (statedir.Dirs, Snapshot, string) {
	t.Helper()
	dirs := statedir.Under(t.TempDir())
	s := Snapshot{
		Policy: "/etc/site.cf", Saved: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC),
		Files: map[string]string{"/etc/site.cf": "import: more.cf", "/etc/more.cf": "# Latin-1: caf\xe9"},
	}
	require.NoError(t, SaveSnapshot(dirs, s))
	return dirs, s, SnapshotPath(dirs, s.Policy)
}

func TestCopyKeepsEveryByteAndItsFirstDate(t *testing.T) {
	dirs, want, path := saved(t)
	again := want
	again.Saved = want.Saved.Add(time.Hour)
	require.NoError(t, SaveSnapshot(dirs, again))
	got, err := ReadSnapshot(path)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	_, err = ReadSnapshot(SnapshotPath(dirs, "/etc/other.cf"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAlteredCopyIsRefusedAndThenReplaced(t *testing.T) {
	dirs, s, path := saved(t)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.Replace(data, []byte("more.cf"), []byte("mare.cf"), 1), 0o600))
	_, err = ReadSnapshot(path)
	require.ErrorIs(t, err, statefile.ErrDamaged)
	require.NoError(t, SaveSnapshot(dirs, s))
	_, err = ReadSnapshot(path)
	require.NoError(t, err)

	require.NoError(t, os.Chmod(dirs.Agent, 0o777))
	_, err = ReadSnapshot(path)
	assert.ErrorContains(t, err, "another user can write")
}
