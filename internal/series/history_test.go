package series

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestRoundsGiveEachSampleOnceInOrderOfTimeAndThenOfSeries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list, want := make([]History, rapid.IntRange(0, 8).Draw(t, "series")), map[int64][]Position{}
		for i := range list {
			list[i].Times = slices.Sorted(slices.Values(rapid.SliceOfDistinct(rapid.Int64Range(0, 12), rapid.ID).Draw(t, "times")))
			for n, at := range list[i].Times {
				want[at] = append(want[at], Position{i, n})
			}
		}
		var times []int64
		for at, round := range Rounds(list) {
			require.Equal(t, want[at], round)
			times = append(times, at)
		}
		require.Equal(t, slices.Sorted(maps.Keys(want)), times)
	})
}
