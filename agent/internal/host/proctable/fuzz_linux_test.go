package proctable

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzStat(f *testing.F) {
	const rest = ") S 1 2 3 34816 5 0 7 8 9 10 11 12 13 14 20 0 1 0 77 4096 5 0\n"
	f.Add("9 (a) Z (b" + rest)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseStat(9, []byte(text))
		// A process chooses its own name, and no name may change what else is read.
		p, err := parseStat(9, []byte("9 ("+text+rest))
		require.NoError(t, err)
		require.Equal(t, []any{ID{PID: 9, Birth: 77}, 1, "S"}, []any{p.ID, p.Parent, p.State})
		require.NotContains(t, p.Command, "\n")
	})
}
