package response

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/plan"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// FuzzLedger checks that, whatever the file holds, what is due can be taken back and a new countermeasure is recorded.
func FuzzLedger(f *testing.F) {
	f.Add([]byte(`{"version":1,"content":{"last_id":1,"responses":[{"id":1,"time":"2026-03-02T11:00:00Z","seconds":60,"watched":["cpu_high_dev2"],` +
		`"tries":2,"undo":[{"key":"k","boot":"b","processes":[{"PID":7,"Birth":9}],"commands":[{"line":{"text":"kill 7","data":[{"start":5,"end":6}]}}]}]}]}}`))
	f.Add([]byte(`{"version":1,"content":{"responses":[{"id":1,"tries":-1,"undo":[{"key":"k"}]}]}}`))
	l, now := Ledger{Dirs: statedir.Under(f.TempDir())}, time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	require.NoError(f, l.Dirs.MakeForAgent())
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(l.Path(), data, 0o600))
		all, err := l.Settle(feed.Feed{Time: now, IntervalSeconds: 60}, now, true)
		if errors.Is(err, statefile.ErrNewer) {
			return
		}
		for _, r := range all {
			if r.Text(time.UTC); r.Due(now) {
				_, _, _ = l.Claim(r, now)
				_, _ = l.Release(r.ID, nil, now)
			}
		}
		if _, err := l.Record(Response{Key: "\x00new", Undo: []plan.Undo{{Key: "\x00new"}}}, len(all)+1); err == nil {
			after, err := l.List()
			require.NoError(t, err)
			require.True(t, slices.ContainsFunc(after, func(r Response) bool { return r.Key == "\x00new" && r.InForce() }))
		}
	})
}
