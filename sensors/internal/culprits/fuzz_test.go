package culprits

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzProc(f *testing.F) {
	const rest = ") S 1 2 3 0 5 0 7 8 9 10 11 12 13 14 20 0 1 0 77 4096 5 0\n"
	f.Add("9 (a) Z (b" + rest)
	f.Add("0::/system.slice/a.service\n1:cpu:/lxc/b\n2::/docker-" + strings.Repeat("a", 64) + ".scope\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseStat(9, []byte(text))
		// A process chooses its own name, and no name may change what else is read.
		p, err := parseStat(9, []byte("9 ("+text+rest))
		require.NoError(t, err)
		require.Equal(t, []any{text, 1, uint64(77), false}, []any{p.name, p.parent, p.started, p.zombie})
		require.Contains(t, text, strings.TrimPrefix(unitOf(text), "container "))
	})
}
