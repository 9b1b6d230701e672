package function

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzModuleOutput(f *testing.F) {
	f.Add("+a:b\r\n-b,c-d\n=name=value\n-- done --\n")
	class := regexp.MustCompile(`^\w+$`)
	f.Fuzz(func(t *testing.T, output string) {
		effects := readEffects(output)
		for _, name := range slices.Concat(effects.Define, effects.Undefine) {
			require.Regexp(t, class, name)
		}
		for _, name := range effects.Define {
			require.NotContains(t, effects.Undefine, name)
		}
		for _, v := range effects.Variables {
			require.Contains(t, output, "="+v.Name+"="+v.Value.Text)
		}
	})
}
