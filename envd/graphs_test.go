package envd

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/graph"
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
