package culprits

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzUnit(f *testing.F) {
	f.Add("0::/system.slice/a.service\n1:cpu:/lxc/b\n2::/docker-" + strings.Repeat("a", 64) + ".scope\n")
	f.Fuzz(func(t *testing.T, text string) {
		require.Contains(t, text, strings.TrimPrefix(unitOf(text), "container "))
	})
}
