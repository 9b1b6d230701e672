package attribute

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMode(f *testing.F) {
	f.Add("u=rwX,go-w+t", uint32(0o644), false)
	f.Add("644,+111,-022", uint32(0o4750), true)
	f.Fuzz(func(t *testing.T, text string, bits uint32, folder bool) {
		if m, ok := parseMode(text); ok {
			once := m.apply(bits&allBits, folder, true)
			require.Zero(t, once&^allBits)
			require.Equal(t, once, m.apply(once, folder, true), "the mode does not converge")
		}
	})
}
