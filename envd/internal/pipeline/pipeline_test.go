package pipeline

import (
	"fmt"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/incident"
	"homeostat/internal/series"
)

func TestSeriesThatHaveExpiredTakeNoMemory(t *testing.T) {
	p := New(Settings{Incidents: incident.DefaultPolicy(time.UTC), Rules: func(series.Observable) Rules { return Rules{LimitAbove: new(0.0)} }})
	in := Input{Time: time.Unix(1e9, 0), Interval: time.Hour}
	for n := range 20 {
		in.Readings = append(in.Readings, series.Observable{Name: fmt.Sprint("x", n), Lifetime: time.Hour}.Is(1))
	}
	p.Step(&in)
	gone := weak.Make(p.Series("x9"))
	for in.Readings = in.Readings[:1]; p.Series("x9") != nil; p.Step(&in) {
		in.Time = in.Time.Add(in.Interval)
		require.Less(t, in.Time.Unix(), int64(1e9+30*24*3600))
	}
	runtime.GC()
	require.Nil(t, gone.Value())
	runtime.KeepAlive(p)
}
