package backup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
)

// FuzzNote checks that, whatever a note holds, its object is looked for only in the note's own run.
func FuzzNote(f *testing.F) {
	f.Add([]byte(`{"version":1,"content":{"path":"/etc/a","raw_path":"L2V0Yy9h","reason":"replaced","type":"file","mode":"0644","bytes":3}}`))
	r := Repository{Dirs: statedir.Under(f.TempDir()), Run: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)}
	note := r.noteFile(r.runName(), "1").Path()
	require.NoError(f, os.MkdirAll(filepath.Dir(note), 0o700))
	f.Add([]byte(`{"version":1,"content":{"raw_path":"Ly4u"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(note, data, 0o600))
		for _, item := range r.Items() {
			require.Equal(t, strings.TrimSuffix(note, ".json"), filepath.Dir(item.At), "dropping it removes this folder")
		}
	})
}
