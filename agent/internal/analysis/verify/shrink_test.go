package verify

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestShrinkFindsExactlyTheCulpritsInFewTrials(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := make([]int, rapid.IntRange(1, 1024).Draw(t, "size"))
		for i := range set {
			set[i] = i
		}
		culprits := rapid.SliceOfNDistinct(rapid.SampledFrom(set), 0, min(len(set), 4), rapid.ID).Draw(t, "culprits")
		trials := 0
		found, err := shrink(set, func(rest []int) (bool, error) {
			trials++
			return !slices.ContainsFunc(culprits, func(c int) bool { return !slices.Contains(rest, c) }), nil
		})
		require.NoError(t, err)
		require.ElementsMatch(t, culprits, found)
		require.True(t, slices.IsSorted(found))
		require.LessOrEqual(t, trials, 25*len(culprits)+2)
	})
}

func TestShrinkLeavesNothingSpareWhateverTheFault(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		faulty := rapid.SliceOfN(rapid.Bool(), 64, 64).Draw(t, "faulty subsets")
		faulty[63] = true
		shows := func(bits []int) (bool, error) {
			subset := 0
			for _, bit := range bits {
				subset |= bit
			}
			return faulty[subset], nil
		}
		found, err := shrink([]int{1, 2, 4, 8, 16, 32}, shows)
		require.NoError(t, err)
		shown, _ := shows(found)
		require.True(t, shown)
		for i := range found {
			shown, _ := shows(slices.Concat(found[:i], found[i+1:]))
			require.False(t, shown)
		}
	})
}
