package packages

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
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

// FuzzManagersOutput checks that, whatever apt, dpkg, dnf or rpm prints, each package that is read from it has a name.
func FuzzManagersOutput(f *testing.F) {
	f.Add("install ok installed a amd64 1:2.0-1 same\n")
	f.Add("a:\n  Version table:\n *** 2.0-1 500\n     1.0 100\n")
	f.Add("Remv b [1.0]\nConf a (2.0-1 local [amd64])\n")
	f.Add("a x86_64 1:2.0-1\na.x86_64  2.0-1  base\n")
	f.Add("Installing:\n a  x86_64  2.0-1  base\n     replacing  b.noarch 1.0-1\nRemoving:\n c  noarch  1-1\n")
	f.Fuzz(func(t *testing.T, output string) {
		host := &rule.Host{Query: func(context.Context, command.Spec) (command.Result, error) {
			return command.Result{Stdout: output}, nil
		}}
		debian, redHat := &apt{host: host, arch: "amd64"}, &dnf{host: host, arch: "x86_64"}
		planned, err := debian.simulate(t.Context(), nil)
		require.NoError(t, err)
		installs, removes := redHat.readTable(output)
		found := slices.Concat(planned.installs, planned.removes, installs, removes)
		for _, list := range []func(context.Context, string) ([]pkg, error){debian.installed, redHat.installed, redHat.offered} {
			packages, err := list(t.Context(), "a")
			require.NoError(t, err)
			found = append(found, packages...)
		}
		for _, p := range found {
			require.NotEmpty(t, p.label)
		}
		offers, err := debian.offered(t.Context(), "a")
		require.NoError(t, err)
		for _, p := range offers {
			require.Contains(t, output, p.version)
		}
	})
}
