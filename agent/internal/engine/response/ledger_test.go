package response

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/statedir"
)

// However throttles of one unit overlap, it ends with what it had at first, and not before the last has run out.
func TestOverlappingCountermeasuresRestoreWhatWasThereAtFirst(t *testing.T) {
	require.NoError(t, flag.Set("rapid.checks", "20")) // Each case waits for the disk a dozen times.
	rapid.Check(t, func(rt *rapid.T) {
		l, now := Ledger{Dirs: statedir.Under(t.TempDir())}, time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
		value, until := "original", now
		takeBack := func() {
			all, err := l.List()
			require.NoError(rt, err)
			for _, r := range all {
				if !r.Due(now) {
					continue
				}
				undos, ok, err := l.Claim(r, now)
				require.NoError(rt, err)
				_, twice, _ := l.Claim(r, now)
				require.True(rt, ok && !twice)
				for _, c := range undos {
					value = c.Commands[0].Args[0]
				}
				_, err = l.Release(r.ID, nil, now)
				require.NoError(rt, err)
			}
			require.Equal(rt, !now.Before(until), value == "original")
		}
		for i := range rapid.IntRange(1, 3).Draw(rt, "count") {
			r := Response{Key: fmt.Sprint("rule", i), Undo: []plan.Undo{{Key: "quota", Commands: []command.Spec{{Args: []string{value}}}}}}
			r.Time, r.Until = now, now.Add(time.Duration(rapid.IntRange(1, 30).Draw(rt, "for"))*time.Minute)
			_, err := l.Record(r, 10)
			require.NoError(rt, err)
			value, until = r.Key, latest(until, r.Until)
			now = now.Add(time.Duration(rapid.IntRange(0, 20).Draw(rt, "gap")) * time.Minute)
			takeBack()
		}
		now = now.Add(time.Hour)
		takeBack()
	})
}

func TestAnUndoThatFailsIsTriedAgainForADay(t *testing.T) {
	l, start := Ledger{Dirs: statedir.Under(t.TempDir())}, time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	_, err := l.Record(Response{Action: repairs.Action{Time: start, Until: start}, Undo: []plan.Undo{{Key: "block"}}}, 1)
	require.NoError(t, err)
	now := start
	for ended := false; !ended; {
		all, _ := l.List()
		now = latest(now, all[0].Retry)
		require.True(t, all[0].Due(now))
		_, _, err = l.Claim(all[0], now)
		require.NoError(t, err)
		ended, err = l.Release(all[0].ID, all[0].Undo, now)
		require.NoError(t, err)
	}
	assert.InDelta(t, 24, now.Sub(start).Hours(), 2)
}

func TestOutcomes(t *testing.T) {
	start := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	at := func(minute int) time.Time { return start.Add(time.Duration(minute) * time.Minute) }
	for name, c := range map[string]struct {
		lastBad, now int
		unread       bool
		want         repairs.Outcome
	}{
		"still in time":            {lastBad: 3, now: 3},
		"one calm sample is a dip": {lastBad: 1, now: 2},
		"two are a cure":           {lastBad: 1, now: 3, want: repairs.Cured},
		"seen late, but in time":   {lastBad: 4, now: 12, want: repairs.Cured},
		"goes on":                  {lastBad: 6, now: 6, want: repairs.Uncured},
		"came back too late":       {lastBad: 8, now: 12, want: repairs.Uncured},
		"no reading is no cure":    {now: 6, unread: true},
		"nor ever will be":         {now: 30, unread: true, want: repairs.Unknown},
	} {
		o := feed.Observable{Name: "cpu", Value: new(1.0), Classes: []feed.Class{{Name: "cpu_high_dev2", Until: at(c.lastBad).Add(feed.Hold)}}}
		if c.unread {
			o.Value = nil
		}
		f := feed.Feed{Time: at(c.now), IntervalSeconds: 60, Observables: []feed.Observable{o}}
		r := Response{Action: repairs.Action{Time: start, Seconds: 300}, Watched: []string{"cpu_high_dev2"}, Uncured: []string{"escalate"}}
		r.judge(f, f.Time)
		assert.Equal(t, c.want, r.Outcome, name)
		assert.Equal(t, name == "goes on", len(r.Classes(f.Current(f.Time))) > 0, name)
	}
}
