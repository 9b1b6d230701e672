package procs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzStat(f *testing.F) {
	f.Add("9 (a) Z (b) S 1")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseStat([]byte(text))
		// A process chooses its own name, and no name may change what else is read.
		got, err := parseStat([]byte("9 (" + text + ") S 1"))
		require.NoError(t, err)
		require.Equal(t, text, string(got.name))
		require.False(t, got.zombie)
	})
}
