package services_test

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// site is a host with one package to be had, webcache, which brings a unit and a file of settings.
type site struct {
	*testing.T
	envagent, home, address string
}

func newSite(t *testing.T, envagent string) site {
	s := site{t, envagent, t.TempDir(), freeAddress(t)}
	require.NoError(t, os.Chmod(s.home, 0o700))
	s.write("bin/dpkg-query", "#!/bin/sh\ncat $HOME/installed\n")
	s.write("bin/apt-get", `#!/bin/sh
case "$*" in
*check | *update) exit ;;
*--simulate*) echo 'Conf webcache (1.0 stable [all])'; exit ;;
esac
[ -e $HOME/offline ] && echo no mirror answers >&2 && exit 100
echo install >>$HOME/calls
mkdir -p $HOME/etc && printf '# as shipped\nlisten=`+s.address+`\nmood=plain\n' >$HOME/etc/webcache.conf
echo install ok installed webcache all 1.0 >$HOME/installed
`)
	self, err := os.Executable()
	require.NoError(t, err)
	for _, name := range []string{"systemctl", "webcache"} {
		require.NoError(t, os.Symlink(self, s.home+"/bin/"+name))
	}
	t.Cleanup(func() { stop(s.home) })
	return s
}

// freeAddress is below the ports that the kernel hands out, so that no connection takes it meanwhile.
func freeAddress(t *testing.T) string {
	for range 100 {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.N(20000))); err == nil {
			require.NoError(t, listener.Close())
			return listener.Addr().String()
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}

func (s site) write(name, content string) {
	path := filepath.Join(s.home, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s, os.WriteFile(path, []byte(content), 0o755))
}

func (s site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.home, name))
	return string(content)
}

// policy writes one whose service has these further options and whose record asks for this mood.
func (s site) policy(options, mood, more string) {
	s.write("policy.cf", strings.NewReplacer("HOME", s.home, "ADDRESS", s.address).Replace(`
control: actionsequence = ( services ) DefaultPkgMgr = ( dpkg )
services: webcache package=webcache define=service_changed `+options+`
records: HOME/etc/webcache.conf format=keyvalue assert="mood=`+mood+`" partof=webcache.service define=record_changed
alerts:
  service_changed:: "service changed"
  record_changed:: "record changed"
`+more))
}

func (s site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), s.envagent, append(args, "-f", s.home+"/policy.cf", "--state-dir", s.home+"/state")...)
	cmd.Env = []string{"HOME=" + s.home, "PATH=" + s.home + "/bin:/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// agent checks the exit status, and what systemctl and the package manager were told to do.
func (s site) agent(status int, calls string, args ...string) string {
	s.Helper()
	s.write("calls", "")
	cmd := s.command(args...)
	output, _ := cmd.CombinedOutput()
	require.Equal(s, status, cmd.ProcessState.ExitCode(), "%s", output)
	assert.Regexp(s, "^"+calls+"$", strings.Join(strings.Fields(s.read("calls")), " "), "%s", output)
	s.Logf("%s", output)
	return string(output)
}

func (s site) run(status int, calls string, flags ...string) string {
	s.Helper()
	return s.agent(status, calls, append([]string{"run", "-K"}, flags...)...)
}

// mood is what the running server says.
func (s site) mood() string {
	conn, err := (&net.Dialer{Timeout: time.Minute}).DialContext(s.Context(), "tcp", s.address)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

// etc describes all that is below that folder.
func (s site) etc() string {
	var lines strings.Builder
	require.NoError(s, filepath.Walk(s.home+"/etc", func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path)
			target, _ := os.Readlink(path)
			fmt.Fprintf(&lines, "%s %v %q %q\n", path, info.Mode(), content, target)
		}
		return err
	}))
	return lines.String()
}

func (s site) undoLogs() []string {
	paths, err := filepath.Glob(s.home + "/state/agent/service-*")
	require.NoError(s, err)
	return paths
}
