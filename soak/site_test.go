//go:build soak && linux

package soak

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

// The site has the same paths in every run, since some state files are named after a path.
const (
	siteRoot = "/run/site"
	hub      = siteRoot + "/hub"
	web      = siteRoot + "/web"
)

// site is a hub and one host, each on a filesystem of its own.
type site struct {
	t      *testing.T
	bin    string
	server *exec.Cmd
	// said is what all commands have printed.
	said strings.Builder
}

// newSite makes empty hosts. Call it once Isolated.
func newSite(t *testing.T) *site {
	s := &site{t: t, bin: testenv.BinDir(t, "envagent", "envd")}
	for _, dir := range []string{"/run", hub, web} {
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,size=64m,nr_inodes=4k"))
	}
	return s
}

// snapshot returns a function that puts both hosts back as they are now.
func (s *site) snapshot() (restore func()) {
	kept := s.t.TempDir()
	require.NoError(s.t, exec.Command("cp", "-a", hub, web, kept).Run())
	return func() {
		require.NoError(s.t, exec.Command("find", hub, web, "-mindepth", "1", "-delete").Run())
		require.NoError(s.t, exec.Command("cp", "-a", kept+"/hub", kept+"/web", siteRoot).Run())
		s.said.Reset()
	}
}

func (s *site) write(path, text string) {
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o644))
}

// contentOf is empty for a file that is missing.
func contentOf(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func (s *site) command(host string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.bin+"/envagent", args...)
	cmd.Dir, cmd.Env = host, []string{"PATH=" + os.Getenv("PATH"), "TZ=UTC", "CFINPUTS=" + host + "/inputs", statedir.EnvVar + "=" + host + "/state"}
	return cmd
}

// try returns all that a command prints, and whether it succeeded. It may fail, but not crash.
func (s *site) try(host string, args ...string) (string, bool) {
	out, err := s.command(host, args...).CombinedOutput()
	s.said.Write(out)
	require.NotContains(s.t, string(out), "goroutine ")
	return string(out), err == nil
}

func (s *site) must(host string, args ...string) string {
	s.t.Helper()
	out, ok := s.try(host, args...)
	require.True(s.t, ok, "envagent %v\n%s", args, out)
	return out
}

// launch starts the hub's server. The channel is closed when it has ended.
func (s *site) launch() <-chan struct{} {
	log, err := os.Create(siteRoot + "/log")
	require.NoError(s.t, err)
	defer log.Close()
	server, ended := s.command(hub, "serve", "--listen", "127.0.0.1:5308"), make(chan struct{})
	server.Stdout, server.Stderr = log, log
	require.NoError(s.t, server.Start())
	s.server = server
	go func() { _ = server.Wait(); close(ended) }()
	s.t.Cleanup(func() { _ = server.Process.Kill(); <-ended })
	return ended
}

// serve waits until the hub serves, or has refused to.
func (s *site) serve() (stop func()) {
	ended := s.launch()
	testenv.Eventually(s.t, "the hub", func() bool {
		select {
		case <-ended:
			return true
		default:
			return strings.Contains(contentOf(siteRoot+"/log"), "serving on ")
		}
	})
	return func() {
		_ = s.server.Process.Signal(syscall.SIGTERM)
		<-ended
		s.said.WriteString(contentOf(siteRoot + "/log"))
		require.NotContains(s.t, contentOf(siteRoot+"/log"), "goroutine ")
	}
}

// record is the part of a run's record that the tests look at.
type record struct {
	Sequence int
	Ending   string
	Defined  []string
	Repairs  []struct{ Object string }
}

// records returns the host's runs as it tells them, or as the hub does.
func (s *site) records(host string) []record {
	args := map[string][]string{web: {"history", "--json"}, hub: {"fleet", "history", "web", "--json"}}[host]
	cmd := s.command(host, args...)
	cmd.Stderr = &s.said
	out, _ := cmd.Output()
	var history struct{ Runs []record }
	_ = json.Unmarshal(out, &history) // A failure gives no records.
	return history.Runs
}
