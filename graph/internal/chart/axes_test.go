package chart

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func labels(a Axis) (all []string) {
	for _, tick := range a.Ticks {
		all = append(all, tick.Label)
	}
	return all
}

func TestTicksAreRoundInTheirUnit(t *testing.T) {
	require.Equal(t, []string{"0", "1 GiB", "2 GiB", "3 GiB"}, labels(ValueAxis(Extent{5e8, 3e9}, "bytes", 3)))
	require.Equal(t, []string{"0%", "50%", "100%"}, labels(ValueAxis(Extent{100, 100}, "percent", 3)))
	require.Equal(t, []string{"0", "1"}, labels(ValueAxis(Extent{0, 0}, "count", 5)))
	require.Equal(t, []string{"1000.1", "1000.2", "1000.3"}, labels(ValueAxis(Extent{1000.1, 1000.3}, "", 2)))
	require.Equal(t, []string{"0", "100 ms", "200 ms"}, labels(ValueAxis(Extent{0, 0.2}, "seconds", 2)))
}

func TestAValueAxisCoversItsValuesWithDistinctLabels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := NoExtent()
		values.Add(rapid.Float64().Draw(t, "a"))
		values.Add(rapid.Float64().Draw(t, "b"))
		unit := rapid.SampledFrom([]string{"", "count", "percent", "bytes", "bytes/s", "seconds"}).Draw(t, "unit")
		axis := ValueAxis(values, unit, 5)
		slack := (axis.High - axis.Low) / 1e4
		require.Positive(t, slack)
		require.LessOrEqual(t, axis.Low-slack, values.Low)
		require.GreaterOrEqual(t, axis.High+slack, values.High)
		require.LessOrEqual(t, len(axis.Ticks), 12)
		for i, label := range labels(axis)[1:] {
			require.NotEqual(t, axis.Ticks[i].Label, label)
		}
	})
}

func TestATimeAxisIsNeverCrowded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "from"), 0).UTC()
		axis := TimeAxis(from, from.Add(time.Duration(rapid.Int64Range(1, 1e9).Draw(t, "seconds"))*time.Second), 10)
		require.NotEmpty(t, axis.Ticks)
		require.LessOrEqual(t, len(axis.Ticks), 11)
	})
}
