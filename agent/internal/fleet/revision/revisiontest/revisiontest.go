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

	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/state/statedir"
)

// Hub has a repository, and a Store that checks nothing.
type Hub struct {
	Store      *revision.Store
	Repository string

	t       testing.TB
	commits int
}

// New makes an empty repository, and a hub of dirs on which nothing is live. It needs the program git.
func New(t testing.TB, dirs statedir.Dirs, windows ...string) *Hub {
	t.Helper()
	h := &Hub{Store: &revision.Store{Dirs: dirs}, Repository: t.TempDir(), t: t}
	h.Git("init", "--quiet", "--initial-branch=main")
	h.must(h.Store.Start(t.Context(), revision.Settings{Repository: h.Repository, Windows: windows}, func(string) {}))
	return h
}

// Git runs git in the repository, without the user's settings, and returns what it printed.
func (h *Hub) Git(args ...string) string {
	h.t.Helper()
	settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "maintenance.auto=false"}
	git := exec.CommandContext(h.t.Context(), "git", append(settings, args...)...)
	git.Dir, git.Env = h.Repository, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := git.CombinedOutput()
	if err != nil {
		h.t.Fatalf("git %s: %v: %s", args[0], err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit writes files over those of the last commit, commits all, and returns the id. One must be cfagent.conf.
func (h *Hub) Commit(files map[string]string) string {
	h.t.Helper()
	for name, text := range files {
		path := filepath.Join(h.Repository, name)
		h.must(os.MkdirAll(filepath.Dir(path), 0o700))
		h.must(os.WriteFile(path, []byte(text), 0o600))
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
	h.must(err)
	selection, err := h.Store.Selection()
	h.must(err)
	_, err = h.Store.Set(h.t.Context(), selection.Everywhere(r.Commit), revision.Why{By: "test", Force: true}, time.Now())
	h.must(err)
}

func (h *Hub) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}
