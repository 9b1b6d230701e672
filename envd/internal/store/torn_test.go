package store

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

func TestWriteRefusedHalfWayLeavesNoDamageAndLosesNothing(t *testing.T) {
	// The limit on file size binds a whole process, so the test gets one of its own.
	const marker = "STORE_TEST_OWN_PROCESS"
	if testenv.NeedProgram(t, "promtool"); os.Getenv(marker) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), marker+"=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	f := newFixture(t)
	next := f.fill(start, time.Second, 100)
	segment, err := os.Stat(filepath.Join(f.wal.dir, "00000000"))
	require.NoError(t, err)
	require.Greater(t, segment.Size(), int64(4000))

	var usual unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 10_000, Max: usual.Max}))
	refused := 0
	for range 200 {
		if f.put(next) != nil {
			refused++
		}
		next = next.Add(time.Second)
	}
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &usual))
	require.Positive(t, refused)

	f.fill(next, time.Second, 1)
	f.close()
	f.open()
	require.False(t, f.wal.damaged)
	require.Equal(t, 301, f.promtoolSamples(t))
}
