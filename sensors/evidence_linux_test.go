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

	"homeostat/internal/evidence"
	"homeostat/internal/testenv"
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
		found, _, err := inspector.Look(t.Context(), time.Now(), []string{"cpu", "loadavg", "mem_used", "www_in"})
		require.NoError(t, err)
		require.Len(t, found, 3)
		require.Same(t, found["cpu"], found["loadavg"])
		require.Greater(t, found["mem_used"].Commands[0].Value, 1e6)
		return slices.ContainsFunc(found["cpu"].Forkers, forker) && slices.ContainsFunc(found["cpu"].Commands, forker)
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
		_, _, err := inspector.Look(t.Context(), time.Now(), []string{"cpu"})
		assert.ErrorContains(t, err, "time limit")
	}
	release, err := os.OpenFile(status, os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, os.Remove(status))
	require.NoError(t, release.Close())
}
