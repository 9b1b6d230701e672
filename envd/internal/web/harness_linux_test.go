package web_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// process is a program that the test has started, and ends.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	logPath string
}

func start(t *testing.T, env []string, program string, args ...string) *process {
	p := &process{t: t, cmd: exec.Command(program, args...), logPath: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.logPath)
	require.NoError(t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.Env = log, log, append(os.Environ(), env...)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		if _, _ = p.cmd.Process.Kill(), p.cmd.Wait(); t.Failed() && p.log() != "" {
			t.Logf("%s wrote:\n%s", program, p.log())
		}
	})
	return p
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// await returns the first text in the output that matches.
func (p *process) await(pattern string) (found string) {
	p.t.Helper()
	form := regexp.MustCompile(pattern)
	testenv.Eventually(p.t, pattern, func() bool { found = form.FindString(p.log()); return found != "" })
	return found
}

func (p *process) link() string { return p.await(`http://\S+token=\w{26}`) }

func (p *process) stop() {
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(p.t, p.cmd.Wait())
}

// host is a state folder and settings for the built daemon.
type host struct {
	t                    *testing.T
	envd, state, setting string
}

func newHost(t *testing.T, settings string) host {
	h := host{t, testenv.Binary(t, "envd"), t.TempDir(), filepath.Join(t.TempDir(), "envd.toml")}
	h.configure(settings)
	return h
}

func (h host) configure(settings string) {
	require.NoError(h.t, os.WriteFile(h.setting, []byte(settings+"\n[packets]\noff = true\n"), 0o600))
}

func (h host) run(env []string, flags ...string) *process {
	return start(h.t, env, h.envd, append([]string{"run", "--interval", "250ms", "--state-dir", h.state, "--config", h.setting}, flags...)...)
}

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(t, err, "%s", text)
	return string(text)
}

func split(link string) (origin, token string) {
	origin, token, _ = strings.Cut(link, "/?token=")
	return origin, token
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

type response struct {
	// status is zero if nothing answered.
	status int
	header http.Header
	body   string
}

func ask(t *testing.T, method, url, hostHeader string) response {
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	request.Host, request.Close = hostHeader, true
	r, err := http.DefaultClient.Do(request)
	if err != nil {
		return response{}
	}
	defer r.Body.Close()
	body, _ := io.ReadAll(r.Body)
	return response{r.StatusCode, r.Header, string(body)}
}

func get(t *testing.T, url string) response { return ask(t, http.MethodGet, url, "") }
