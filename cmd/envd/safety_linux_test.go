package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

func TestTextFromFilesAndCommandsReachesOnlyTheDaemonsUser(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[[measure]]\nname = 'queue'\ncommand = 'echo secret-of-stderr >&2; exit 1'\n"+
		"[[measure]]\nname = 'depth'\ncommand = 'echo secret-of-stdout'")
	s.write("dial", "secret-of-file")
	// The log is a file that everyone can read.
	require.NoError(t, os.Chmod(filepath.Dir(s.files), 0o755))
	require.NoError(t, os.Chmod(s.files, 0o755))
	s.write("log", "")
	log, err := os.OpenFile(s.files+"/log", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer log.Close()
	require.NoError(t, log.Chmod(0o644))
	s.log = log
	s.start()
	s.write("envd.toml", "interval = 'secret-of-settings'")
	require.NoError(t, s.daemon.Process.Signal(syscall.SIGHUP))
	for _, source := range []string{"settings", "measure dial", "measure queue", "measure depth"} {
		s.await(source+" to fail", failing(source))
	}

	status := s.says(0, "status")
	for _, secret := range []string{"file", "stderr", "stdout", "settings"} {
		assert.Contains(t, status, "secret-of-"+secret)
	}
	for _, path := range []string{s.state + "/run/feed.json", s.files + "/log"} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Contains(t, string(text), "the command failed with exit status 1", path)
		assert.NotRegexp(t, "secret|token=", string(text), path)
	}
}

func TestStatusExitsOneUnlessTheDaemonIsSampling(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.says(1, "status")
	s.start()
	s.says(0, "status")
	require.NoError(t, s.end(syscall.SIGTERM))
	assert.Contains(t, s.says(1, "status"), "dial")
	assert.Contains(t, s.says(1, "status", "--json"), `"dial"`)
}

func TestDaemonWhoseFolderIsRemovedLocksAndStoresAnew(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.start()
	for _, part := range []string{"envd", "envd/lock", "envd/history"} {
		require.NoError(t, os.Rename(filepath.Join(s.state, part), filepath.Join(t.TempDir(), "gone")))
		value := fmt.Sprint(100 + len(part))
		s.write("dial", value)
		testenv.Eventually(t, "history to have the new value", func() bool {
			if _, err := os.Stat(s.state + "/envd/lock"); err != nil {
				return false
			}
			out, _ := exec.Command(s.bin, "--state-dir", s.state, "export", "dial").Output()
			return strings.Count(string(out), ",dial,"+value+"\n") > 2
		})
		assert.Contains(t, s.says(1, "run", "--listen", "off"), "another envd is running", part)
	}
}

func TestCheckConfigSaysWhichMeasuresCannotBeRead(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("words", "no number")
	for _, c := range []struct {
		measure string
		code    int
		says    string
	}{
		{fmt.Sprintf("file = %q", s.files), 2, "can never be read"},
		{fmt.Sprintf("log = %q", os.DevNull), 2, "can never be read"},
		{`command = "echo 'open"`, 2, "cannot parse"},
		{"command = 'date'\nmatch = '(up|down) (\\d+)'", 2, "can find no digits"},
		{fmt.Sprintf("file = %q", s.files+"/missing"), 0, "no such file"},
		{fmt.Sprintf("file = %q", s.files+"/words"), 0, "not one plain number"},
		{"command = 'no-such-program --count'", 0, "there is no program no-such-program"},
		{fmt.Sprintf("command = '%s/words'", s.files), 0, "there is no program"},
	} {
		s.write("envd.toml", "\n[[measure]]\nname = 'm'\n"+c.measure)
		out := s.says(c.code, "check-config", s.files+"/envd.toml")
		assert.Contains(t, out, `envd.toml:2: measure "m"`)
		assert.Contains(t, out, c.says)
	}
	s.write("envd.toml", fmt.Sprintf("[[measure]]\nname = 'm'\ncommand = 'if true; then touch %s/ran; fi'", s.files))
	assert.Equal(t, s.files+"/envd.toml is valid\n", s.says(0, "check-config", s.files+"/envd.toml"))
	assert.NoFileExists(t, s.files+"/ran")
}
