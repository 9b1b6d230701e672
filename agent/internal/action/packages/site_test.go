package packages_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// site is a throwaway root with a package database of its own, and a repository beside it.
type site struct {
	*testing.T
	envagent, dir, manager string
	env                    []string
}

func newSite(t *testing.T, envagent, manager string) *site {
	s := &site{T: t, envagent: envagent, dir: t.TempDir(), manager: manager}
	s.env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "PATH=" + s.dir + "/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	return s
}

// write puts the site's folder in place of DIR.
func (s *site) write(name, content string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s, os.WriteFile(path, []byte(strings.ReplaceAll(content, "DIR", s.dir)), 0o755))
}

func (s *site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(content)
}

func (s *site) exists(name string) bool {
	_, err := os.Stat(filepath.Join(s.dir, name))
	return err == nil
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s *site) shell(script string) string {
	s.Helper()
	output, err := s.command("/bin/sh", "-ec", script).CombinedOutput()
	require.NoError(s, err, "%s\n%s", script, output)
	return string(output)
}

// agent returns a run of a policy with these rules.
func (s *site) agent(rules string, flags ...string) *exec.Cmd {
	s.write("policy.cf", fmt.Sprintf("control: actionsequence = ( packages ) DefaultPkgMgr = ( %s )\npackages:\n%s\n", s.manager, rules))
	return s.command(s.envagent, append([]string{"run", "-K", "-I", "-f", s.dir + "/policy.cf", "--state-dir", s.dir + "/state"}, flags...)...)
}

func (s *site) run(status int, rules string, flags ...string) string {
	s.Helper()
	cmd := s.agent(rules, flags...)
	output, _ := cmd.CombinedOutput()
	s.Logf("%s\n%s", rules, output)
	require.Equal(s, status, cmd.ProcessState.ExitCode())
	return string(output)
}

// matching returns those of the rules, which only set classes, that match.
func (s *site) matching(rules ...string) []string {
	s.Helper()
	var policy, alerts strings.Builder
	for i, rule := range rules {
		fmt.Fprintf(&policy, "%s define=matched%d\n", rule, i)
		fmt.Fprintf(&alerts, "matched%d:: %q\n", i, rule)
	}
	return strings.FieldsFunc(s.run(0, policy.String()+"alerts:\n"+alerts.String()), func(r rune) bool { return r == '\n' })
}
