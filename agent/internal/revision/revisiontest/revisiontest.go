// Package revisiontest makes a hub's revisions from a real git repository.
package revisiontest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/revision"
	"homeostat/internal/statedir"
	"homeostat/internal/testenv"
)

// Hub has a repository, and a Store that checks nothing.
type Hub struct {
	Store      *revision.Store
	Repository string

	t       testing.TB
	commits int
}

// New makes an empty repository, and a hub of dirs on which nothing is live.
func New(t testing.TB, dirs statedir.Dirs, windows ...string) *Hub {
	t.Helper()
	testenv.NeedProgram(t, "git")
	h := &Hub{Store: &revision.Store{Dirs: dirs}, Repository: t.TempDir(), t: t}
	h.Git("init", "--quiet", "--initial-branch=main")
	require.NoError(t, h.Store.Start(t.Context(), revision.Settings{Repository: h.Repository, Windows: windows}, func(string) {}))
	return h
}

// Git runs git in the repository, without the user's settings, and returns what it printed.
func (h *Hub) Git(args ...string) string {
	h.t.Helper()
	settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "maintenance.auto=false"}
	git := exec.CommandContext(h.t.Context(), "git", append(settings, args...)...)
	git.Dir, git.Env = h.Repository, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := git.CombinedOutput()
	require.NoError(h.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// Commit writes files over those of the last commit, commits all, and returns the id. One must be cfagent.conf.
func (h *Hub) Commit(files map[string]string) string {
	h.t.Helper()
	for name, text := range files {
		path := filepath.Join(h.Repository, name)
		require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(h.t, os.WriteFile(path, []byte(text), 0o600))
	}
	h.commits++
	h.Git("add", "--all")
	h.Git("commit", "--quiet", "--allow-empty", "--message", fmt.Sprintf("Change %d", h.commits))
	return h.Git("rev-parse", "HEAD")
}

// Switch makes a revision live for all hosts, whatever the time.
func (h *Hub) Switch(name string) {
	h.t.Helper()
	r, err := h.Store.Prepare(h.t.Context(), name)
	require.NoError(h.t, err)
	selection, err := h.Store.Selection()
	require.NoError(h.t, err)
	_, err = h.Store.Set(h.t.Context(), selection.Everywhere(r.Commit), revision.Why{By: "test", Force: true}, time.Now())
	require.NoError(h.t, err)
}
