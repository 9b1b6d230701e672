package query

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/graph"
	"homeostat/internal/series"
)

func TestOldHistoryIsDrawnFromTheExtremesOfEachFiveMinutes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(-9, 9), 30, 30).Draw(t, "values")
		var points []graph.Point
		for i, v := range values {
			points = keepExtremes(append(points, graph.Point{Time: time.Unix(int64(30*i), 0), Value: v}))
		}
		require.Len(t, points, 6)
		require.True(t, slices.IsSortedFunc(points, func(a, b graph.Point) int { return a.Time.Compare(b.Time) }))
		for slot := range 3 {
			all := values[10*slot:][:10]
			require.ElementsMatch(t, []float64{slices.Min(all), slices.Max(all)}, []float64{points[2*slot].Value, points[2*slot+1].Value})
		}
	})
}

func TestSeriesOfOneFileShareTheirAxisOfTime(t *testing.T) {
	const day = 24 * 3600 * 1000
	var svg strings.Builder
	require.NoError(t, Replay{}.Plot(&svg, graph.SVG, "file", []series.History{
		{Name: "early", Times: []int64{day, 2 * day}, Values: []float64{1, 2}},
		{Name: "late", Times: []int64{3 * day, 4 * day}, Values: []float64{1, 2}},
	}))
	require.Equal(t, 2, strings.Count(svg.String(), "Fri 2 Jan 1970 00:00 UTC to Mon 5 Jan 1970 00:00 UTC"))
}
