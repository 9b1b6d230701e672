package envd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStartSaysHowTheLastRunEndedAndWhatItLost(t *testing.T) {
	s := simulate(t, time.Minute, "")
	restart := func() string {
		s.log = nil
		s.start()
		s.x(100, 3)
		return strings.Join(s.log, "\n")
	}
	s.x(100, 3)
	s.stop()
	require.NotContains(t, restart(), "start:")

	s.crash()
	draft := filepath.Join(s.dirs.Daemon, "evidence", ".killed.json.tmp")
	require.NoError(t, os.MkdirAll(filepath.Dir(draft), 0o700))
	require.NoError(t, os.WriteFile(draft, nil, 0o600))
	log := restart()
	require.Contains(t, log, "did not stop in good order")
	require.NotContains(t, log, "missing")
	require.NoFileExists(t, draft)

	s.crash()
	require.NoError(t, os.Truncate(filepath.Join(s.dirs.Daemon, "history/wal/00000002"), 0))
	require.Contains(t, restart(), "are missing from history")
}

func TestRebootLeavesTheJournalWithItsHistory(t *testing.T) {
	s := simulate(t, time.Hour, "retention = '1d'")
	s.x(100, 2)
	s.stop()
	s.boot, s.clock = s.clock.Add(time.Hour), s.clock.Add(time.Hour+time.Minute)
	s.start()
	s.skipCheckpoints()
	s.x(100, 1)
	require.Len(t, s.overview().Periods, 1)
	s.x(100, 100)
	require.Empty(t, s.overview().Periods)
}
