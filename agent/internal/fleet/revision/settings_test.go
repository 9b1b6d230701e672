package revision_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/revision/revisiontest"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

// A hub must start on a full disk.
func TestStartWritesOnlyChangedSettings(t *testing.T) {
	testenv.NeedProgram(t, "git")
	dirs := statedir.Under(t.TempDir())
	hub := revisiontest.New(t, dirs)
	rewrites := func(settings revision.Settings) bool {
		before, err := os.Stat(dirs.Agent + "/hub.json")
		require.NoError(t, err)
		require.NoError(t, hub.Store.Start(t.Context(), settings, func(string) {}))
		after, err := os.Stat(dirs.Agent + "/hub.json")
		require.NoError(t, err)
		return !os.SameFile(before, after)
	}
	require.False(t, rewrites(revision.Settings{Repository: hub.Repository}))
	require.True(t, rewrites(revision.Settings{Repository: hub.Repository, Windows: []string{"Sunday"}}))
}
