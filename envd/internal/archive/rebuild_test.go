package archive

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/config"
	"homeostat/envd/internal/diagnostics"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/sensors"
)

func TestLimitsAndStoringGoOnDuringARebuild(t *testing.T) {
	board := diagnostics.New(t.Logf, false)
	a, err := Open(t.TempDir(), config.Default(), board)
	require.NoError(t, err)
	defer a.Close()
	now := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	step := func(value float64, count int) (f feed.Feed) {
		for range count {
			now = now.Add(time.Minute)
			_, f = a.Step(&Sample{
				Time: now, Sample: sensors.Sample{Readings: []series.Reading{series.Observable{Name: "x", LimitAbove: new(500.0)}.Is(value)}},
				BootTime: func() (time.Time, bool) { return time.Time{}, false },
			})
		}
		return f
	}
	step(100, 200)
	r := a.startRebuild(replayRange{reason: "a test asks"}, now)
	a.rebuilding.Wait()
	r.done = make(chan struct{}) // It seems to go on.

	during := step(900, 3)
	require.Contains(t, during.Classes(now), "x_high_limit")
	require.EqualValues(t, 200, during.Observables[0].Samples)
	require.Contains(t, board.List()[0].Text, "rebuilding")
	close(r.done)
	require.EqualValues(t, 204, step(100, 1).Observables[0].Samples)
	require.Empty(t, board.List())
}
