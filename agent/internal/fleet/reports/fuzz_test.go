package reports

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/runlog"
	"homeostat/internal/state/statedir"
)

// FuzzReport checks that whatever a hub accepts from a host, it can store and read back.
func FuzzReport(f *testing.F) {
	f.Add([]byte(`{"records":[{"version":1,"sequence":1,"started":"2026-03-07T09:05:00Z","policy":"/cfagent.conf","wrong":[{"object":"/a"}]}],"state":{"classes":["any"]}}`))
	now := time.Date(2026, 3, 7, 9, 5, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, body []byte) {
		var report Report
		if json.Unmarshal(body, &report) != nil || report.check() != nil {
			return
		}
		report.After = Mark{}
		store, stored := &Store{Dirs: statedir.Under(t.TempDir())}, 0
		_, err := store.Add("key", report, now)
		require.NoError(t, err)
		require.NoError(t, store.Records("key", func(runlog.Record) { stored++ }))
		require.Len(t, report.Records, stored)
		_, err = store.Status("key")
		require.NoError(t, err)
	})
}
