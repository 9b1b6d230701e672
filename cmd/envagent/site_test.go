package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// site is a policy, a state folder and a tree for the policy to work on, all below top.
type site struct {
	t                 *testing.T
	binary, top, root string
}

// ruleOutcome is what a run's report says of one rule.
type ruleOutcome struct{ Section, Subject, Outcome, Reason string }

func newSite(t *testing.T, binary string) site {
	top := t.TempDir()
	s := site{t: t, binary: binary, top: top, root: top + "/tree"}
	require.NoError(t, os.Mkdir(s.root, 0o755))
	return s
}

// setPolicy writes the policy, with ROOT standing for the tree.
func (s site) setPolicy(text string) {
	writeFile(s.t, s.top+"/policy.cf", strings.ReplaceAll(text, "ROOT", s.root))
}

func (s site) command(flags ...string) *exec.Cmd {
	args := append([]string{"run", "-q", "--json", "--state-dir", s.top + "/state", "-f", s.top + "/policy.cf"}, flags...)
	return exec.CommandContext(s.t.Context(), s.binary, args...)
}

// run allows rules to fail, but not the policy to be refused.
func (s site) run(flags ...string) []ruleOutcome {
	s.t.Helper()
	var stderr strings.Builder
	cmd := s.command(flags...)
	cmd.Stderr = &stderr
	output, _ := cmd.Output()
	require.Contains(s.t, []int{0, 1}, cmd.ProcessState.ExitCode(), stderr.String())
	var report struct{ Rules []ruleOutcome }
	require.NoError(s.t, json.Unmarshal(output, &report))
	require.NotEmpty(s.t, report.Rules)
	return report.Rules
}

func writeFile(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// snapshot has a line for each object below root. Any write shows in its inode or in its times.
func snapshot(t *testing.T, root string) string {
	var lines strings.Builder
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &stat)
		}
		fmt.Fprintf(&lines, "%s mode=%o owner=%d:%d size=%d inode=%d mtime=%d ctime=%d\n",
			path, stat.Mode, stat.Uid, stat.Gid, stat.Size, stat.Ino, stat.Mtim.Nano(), stat.Ctim.Nano())
		return err
	}))
	return lines.String()
}
