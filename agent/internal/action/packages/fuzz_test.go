package packages

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzVersions(f *testing.F) {
	f.Add("1:2.0~rc1-3", "2.0^git+b1-03", "2.00a")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		for _, compare := range []func(a, b string) int{compareDebian, compareRPMPart} {
			require.Zero(t, compare(a, a))
			require.Equal(t, compare(a, b), -compare(b, a))
			if compare(a, b) <= 0 && compare(b, c) <= 0 {
				require.LessOrEqual(t, compare(a, c), 0)
			}
		}
	})
}
