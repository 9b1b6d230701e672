package sensors_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
	"homeostat/sensors"
)

func TestShortLivedChildrenAreTracedToTheCommandThatForks(t *testing.T) {
	inspector := sensors.NewInspector("")
	inspector.NoteNormal(t.Context(), time.Now())
	script := filepath.Join(t.TempDir(), "forker")
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\ni=0; while [ $i -lt 50000 ]; do /bin/true; i=$((i+1)); done\n"), 0o700))
	storm := exec.Command("/bin/sh", "-c", `exec "$0"`, script)
	require.NoError(t, storm.Start())
	defer func() { _, _ = storm.Process.Kill(), storm.Wait() }()

	forker := func(s evidence.Share) bool { return s.Name == "forker" }
	testenv.Eventually(t, "the forker to be blamed", func() bool {
		found, _, err := inspector.Look(t.Context(), time.Now(), []series.Observable{
			{Name: "cpu", Resource: series.CPU}, {Name: "loadavg", Resource: series.CPU}, {Name: "mem_used", Resource: series.Memory}, {Name: "www_in", Resource: series.Connections},
		})
		require.NoError(t, err)
		require.Len(t, found, 3)
		require.Same(t, found["cpu"], found["loadavg"])
		require.Greater(t, found["mem_used"].Commands[0].Value, 1e6)
		return slices.ContainsFunc(found["cpu"].Forkers, forker) && slices.ContainsFunc(found["cpu"].Commands, forker)
	})
}

func TestDiskWritesAreTracedToTheirCommand(t *testing.T) {
	dir := t.TempDir()
	var filesystem unix.Statfs_t
	require.NoError(t, unix.Statfs(dir, &filesystem))
	if _, err := os.Stat("/proc/self/io"); err != nil || filesystem.Type == unix.TMPFS_MAGIC {
		testenv.Unavailable(t, "this needs a kernel that accounts for I/O, and a temporary folder on a disk")
	}
	// It rewrites one block, and ends by itself. Its children are too brief to be seen.
	script := filepath.Join(dir, "scribbler")
	require.NoError(t, os.WriteFile(script, []byte(`#!/bin/sh
i=0; while [ $i -lt 4000 ]; do dd if=/dev/zero of="$0.out" bs=64k count=1 conv=fsync,notrunc; sleep 0.02; i=$((i+1)); done
`), 0o700))
	writer := exec.Command("/bin/sh", "-c", `exec "$0"`, script)
	writer.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, writer.Start())
	defer func() { _, _ = syscall.Kill(-writer.Process.Pid, syscall.SIGKILL), writer.Wait() }()

	inspector := sensors.NewInspector("")
	testenv.Eventually(t, "the writer to be blamed", func() bool {
		found, _, err := inspector.Look(t.Context(), time.Now(), []series.Observable{{Name: "io_writtendata", Resource: series.DiskIO}})
		require.NoError(t, err)
		return slices.ContainsFunc(found["io_writtendata"].Commands, func(s evidence.Share) bool {
			const mostPerSecond = 2 * 50 * 64 << 10 // twice what its pauses allow, for metadata
			return s.Name == "scribbler" && s.Value >= 64<<10 && s.Value <= mostPerSecond
		})
	})
}

func TestLookThatHangsIsGivenUpAndNotRepeated(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	status := filepath.Join(root, "proc/1/stat")
	require.NoError(t, os.MkdirAll(filepath.Dir(status), 0o700))
	require.NoError(t, syscall.Mkfifo(status, 0o600))
	inspector := sensors.NewInspector(root)
	for range 2 {
		_, _, err := inspector.Look(t.Context(), time.Now(), []series.Observable{{Name: "cpu", Resource: series.CPU}})
		assert.ErrorContains(t, err, "time limit")
	}
	release, err := os.OpenFile(status, os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, os.Remove(status))
	require.NoError(t, release.Close())
}
