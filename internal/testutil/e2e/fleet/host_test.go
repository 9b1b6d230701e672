//go:build e2e && linux

package fleet_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// host has network, PID, mount and host-name namespaces of its own, and a cable to the bridge.
type host struct {
	name, address, dir string
	// init is the id of its first process, as the test sees it.
	init     string
	services map[string]*exec.Cmd
}

// bootScript stays as the first process, which collects orphans.
const bootScript = `mount -t proc proc /proc && echo "$1" >/proc/sys/kernel/hostname && ip link set lo up && echo up &&
while :; do sleep 3600 & wait; done`

func boot(t *testing.T, top, name, address string) *host {
	t.Helper()
	first := exec.Command("sh", "-c", bootScript, "sh", name)
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS,
		Unshareflags: syscall.CLONE_NEWNS,
	}
	first.Stderr = os.Stderr
	said, err := first.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, first.Start())
	_, err = bufio.NewReader(said).ReadString('\n')
	require.NoError(t, err, "%s did not boot", name)

	h := &host{name, address, filepath.Join(top, name), strconv.Itoa(first.Process.Pid), map[string]*exec.Cmd{}}
	require.NoError(t, os.Mkdir(h.dir, 0o700))
	must(t, exec.Command("ip", "link", "add", "name", h.cable(), "type", "veth", "peer", "name", "eth0", "netns", h.init))
	must(t, exec.Command("ip", "link", "set", "dev", h.cable(), "master", bridge, "up"))
	must(t, h.command("sh", "-c", "ip address add "+address+"/24 dev eth0 && ip link set dev eth0 up"))
	return h
}

// cable is the bridge's end of the host's link.
func (h *host) cable() string { return "to-" + h.name }

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) command(argv ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", slices.Concat([]string{"--target", h.init, "--net", "--pid", "--mount", "--uts"}, argv)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir, "CFINPUTS=" + h.path("inputs"), "HOMEOSTAT_STATE_DIR=" + h.path("state")}
	return cmd
}

// must returns the standard output of a command that has to succeed.
func must(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, output, &complaints)
	return strings.TrimSpace(string(output))
}

func (h *host) agent(t *testing.T, args ...string) string {
	t.Helper()
	return must(t, h.command(append([]string{"envagent"}, args...)...))
}

// agentFails returns all the output of a call that has to exit with status 1.
func (h *host) agentFails(t *testing.T, args ...string) string {
	t.Helper()
	cmd := h.command(append([]string{"envagent"}, args...)...)
	output, _ := cmd.CombinedOutput()
	require.Equal(t, 1, cmd.ProcessState.ExitCode(), "%s\n%s", cmd, output)
	return string(output)
}

// ask decodes what the agent prints with --json.
func ask[T any](t *testing.T, h *host, args ...string) (answer T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(h.agent(t, append(args, "--json")...)), &answer))
	return answer
}

// start runs a service, whose output is added to NAME.log.
func (h *host) start(t *testing.T, name string, argv ...string) {
	t.Helper()
	const script = `echo $$ >"$0.pid" && exec "$@" >>"$0.log" 2>&1`
	h.services[name] = h.command(slices.Concat([]string{"sh", "-c", script, h.path(name)}, argv)...)
	require.NoError(t, h.services[name].Start())
}

// signal waits for a service to end, and returns how it did.
func (h *host) signal(t *testing.T, name, signal string) error {
	t.Helper()
	must(t, h.command("sh", "-c", "kill -"+signal+" "+h.read(t, name+".pid")))
	return h.services[name].Wait()
}

func (h *host) serve(t *testing.T) {
	t.Helper()
	const ready = "state/agent/serve.address"
	require.NoError(t, os.RemoveAll(h.path(ready))) // A killed server leaves it.
	h.start(t, "serve", "envagent", "serve", "-f", h.path("serve.conf"))
	await(t, h.name+" to listen", func() bool { return h.read(t, ready) != "" })
}

func (h *host) write(t *testing.T, name, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	require.NoError(t, os.WriteFile(h.path(name), []byte(text), 0o644))
}

// read returns nothing for a file that is not there.
func (h *host) read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(h.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	return string(data)
}
