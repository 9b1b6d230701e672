package rollout

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReadFile(f *testing.F) {
	example, err := os.ReadFile("../../../../examples/canary-rollout.toml")
	require.NoError(f, err)
	f.Add(example)
	f.Add([]byte("[[step]]\nrevision='a'\nhosts='b|c'\nwatch='1h'\nobservables=['cpu']\n"))
	path := filepath.Join(f.TempDir(), "rollout.toml")
	f.Fuzz(func(t *testing.T, text []byte) {
		require.NoError(t, os.WriteFile(path, text, 0o600))
		steps, err := readFile(path)
		if err != nil {
			require.Contains(t, err.Error(), path)
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		require.NotEmpty(t, steps)
		for _, s := range steps {
			require.True(t, s.Revision != "" && s.Hosts != "" && s.Timeout > 0 && s.Watch >= 0, "%+v", s)
		}
	})
}
