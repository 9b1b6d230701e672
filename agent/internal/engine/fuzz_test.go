package engine

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/lang/policy"
)

// FuzzCheck reaches the readers of every section's options, and of every function's arguments.
func FuzzCheck(f *testing.F) {
	paths, err := filepath.Glob("../../../examples/*.cf")
	require.NoError(f, err)
	for _, path := range append(paths, "../lang/parse/testdata/site.cf") {
		text, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(string(text))
	}
	f.Add(`files: /a mode=u+rX,-022 owner=1,root recurse=2 filter=f every=1h jitter=5m filters: { f FromSize: "1k" ToMtime: "tminus(0,0,1,0,0,0)" Result: "Size.Mtime" }`)
	f.Add(`classes: a = ( IPRange(10.0.0.1-5) HostRange(web,1-9) ) processes: "x" matches=>2 signal=hup disks: / freespace=10% disable: /l rotate=3 size=>1m`)
	f.Fuzz(func(t *testing.T, text string) {
		src, problems, err := policy.Load("/main", policy.LoadOptions{Snapshot: map[string]string{"/main": text}})
		if err != nil || len(problems) > 0 {
			return
		}
		// Functions is nil, so nothing can be executed.
		for _, p := range Check(src, policy.Env{Now: time.Date(2026, 3, 7, 9, 5, 0, 0, time.UTC)}) {
			require.NotEmpty(t, p.Problem)
			src.Explain(p)
		}
	})
}
