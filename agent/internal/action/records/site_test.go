package records_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// site is a folder of files and a policy for them. In all texts, DIR stands for its path.
type site struct {
	t             require.TestingT
	envagent, dir string
}

// newSite makes one that any user can read, since sshd is tried as nobody.
func newSite(t *testing.T, envagent string) site {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	require.NoError(t, os.Chmod(dir, 0o755))
	return site{t, envagent, dir}
}

// write takes "TARGET" after "->" for a link.
func (s site) write(name, content string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	if target, isLink := strings.CutPrefix(content, "->"); isLink {
		require.NoError(s.t, os.Symlink(target, path))
		return
	}
	require.NoError(s.t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "DIR", s.dir)), 0o644))
}

// read leaves out the two comments around added records.
func (s site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.dir, name))
	var text strings.Builder
	for line := range strings.Lines(string(content)) {
		if !strings.Contains(line, "records added by envagent") {
			text.WriteString(strings.ReplaceAll(line, s.dir, "DIR"))
		}
	}
	return text.String()
}

func (s site) agent(rules string, args ...string) (output string, status int) {
	s.write("policy.cf", "control: actionsequence = ( records )\nrecords:\n"+rules+"\n")
	cmd := exec.Command(s.envagent, append(args, "-f", s.dir+"/policy.cf", "--state-dir", s.dir+"/state")...)
	printed, _ := cmd.CombinedOutput()
	return strings.ReplaceAll(string(printed), s.dir+"/", ""), cmd.ProcessState.ExitCode()
}

func (s site) run(rules string) (output string, status int) { return s.agent(rules, "run", "-K", "-I") }
