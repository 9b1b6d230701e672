//go:build e2e && linux

package fleet_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

const bridge = "lan"

// site is a hub, the three hosts that follow it, and an outsider.
type site struct {
	top                               string
	hub, canary, web, store, outsider *host
	agents                            []*host
	// live is the revision that every agent had at the end of the last scene.
	live revision
}

func newSite(t *testing.T, top string) *site {
	must(t, exec.Command("ip", "link", "add", "name", bridge, "up", "type", "bridge"))
	s := &site{
		top:      top,
		hub:      boot(t, top, "hub", "192.0.2.1"),
		canary:   boot(t, top, "canary", "192.0.2.2"),
		web:      boot(t, top, "web", "192.0.2.3"),
		store:    boot(t, top, "store", "192.0.2.4"),
		outsider: boot(t, top, "outsider", "192.0.2.5"),
	}
	s.agents = []*host{s.canary, s.web, s.store}
	must(t, s.hub.command("git", "init", "-q", s.hub.path("policy")))
	t.Cleanup(func() {
		if t.Failed() {
			s.showLogs(t)
		}
	})
	return s
}

func (s *site) showLogs(t *testing.T) {
	for _, args := range [][]string{{"envagent", "fleet"}, {"envagent", "fleet", "rollout"}} {
		output, _ := s.hub.command(args...).CombinedOutput()
		t.Logf("%s\n%s", args, output)
	}
	logs, _ := filepath.Glob(s.top + "/*/*.log")
	for _, log := range logs {
		text, _ := os.ReadFile(log)
		t.Logf("%s ends\n%s", log, text[max(0, len(text)-2000):])
	}
}

// await polls at leisure, since most questions start a program.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testenv.Eventually(t, what, func() bool {
		if holds() {
			return true
		}
		time.Sleep(300 * time.Millisecond)
		return false
	})
}

// revision is a commit. Its motd holds its tag.
type revision struct {
	tag, commit string
	digests     map[string]string
}

// commit makes a revision of testdata/policy and some more files.
func (s *site) commit(t *testing.T, tag string, more map[string]string) revision {
	t.Helper()
	git := func(args ...string) string {
		return must(t, s.hub.command(slices.Concat(
			[]string{"git", "-C", s.hub.path("policy"), "-c", "user.name=test", "-c", "user.email=test@example.org"}, args)...))
	}
	git("rm", "-rq", "--ignore-unmatch", ".")
	for _, name := range []string{"cfagent.conf", "cf.reserve"} {
		s.hub.write(t, "policy/"+name, "# Revision "+tag+"\n"+strings.ReplaceAll(testdata(t, "policy/"+name), "TOP", s.top))
	}
	s.hub.write(t, "policy/motd", tag)
	for name, text := range more {
		s.hub.write(t, "policy/"+name, text)
		if strings.HasPrefix(text, "#!") {
			require.NoError(t, os.Chmod(s.hub.path("policy/"+name), 0o755))
		}
	}
	git("add", ".")
	git("commit", "-qm", tag)
	git("tag", tag)
	return revision{tag, git("rev-parse", "HEAD"), s.hub.digests(t, "policy", ".git")}
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

// digests covers all that is in a folder, but for some names.
func (h *host) digests(t *testing.T, folder string, except ...string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(h.path(folder))
	require.NoError(t, err)
	digests := map[string]string{}
	for _, entry := range entries {
		if !slices.Contains(except, entry.Name()) {
			digests[entry.Name()] = fmt.Sprintf("%x", sha256.Sum256([]byte(h.read(t, folder+"/"+entry.Name()))))
		}
	}
	return digests
}

// requirePolicy fails unless the host has the whole of a revision, and nothing of another.
func (h *host) requirePolicy(t *testing.T, r revision) {
	t.Helper()
	require.Equal(t, r.digests, h.digests(t, "inputs", "update.conf", ".revision"), "%s should have %s", h.name, r.tag)
}

// converge waits until the hosts have carried out a revision, and the hub knows it.
func (s *site) converge(t *testing.T, r revision, hosts ...*host) {
	t.Helper()
	for _, h := range hosts {
		await(t, h.name+" to converge on "+r.tag, func() bool {
			if h.read(t, "motd") != r.tag {
				return false
			}
			seen := s.standing(t, h.name)
			return seen.Run.Revision.Commit == r.commit && (seen.State == "clean" || seen.State == "anomalous")
		})
		h.requirePolicy(t, r)
	}
	s.live = r
}
