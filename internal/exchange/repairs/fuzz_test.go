package repairs

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FuzzActions checks that, whatever the file holds, the actions that are read are bounded and the file can be replaced.
func FuzzActions(f *testing.F) {
	f.Add([]byte(`{"version":1,"actions":[{"time":"2026-03-02T12:00:00Z","observables":["cpu"],"what":"run x","outcome":"cured","seconds":1e300}]}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(actionsFile(dir).Path, data, 0o600))
		all, _ := ReadActions(dir)
		for _, a := range all {
			require.Less(t, len(a.Text(time.UTC)), 5*maxText)
			require.LessOrEqual(t, len(a.Observables), maxObservables)
		}
		require.NoError(t, PublishActions(dir, []Action{{What: "new"}}))
		all, err := ReadActions(dir)
		require.NoError(t, err)
		require.Len(t, all, 1)
	})
}
