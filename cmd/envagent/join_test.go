package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/fleet"
	"homeostat/internal/testutil/testenv"
)

// keyHolder is a host with its own state and inputs below top.
type keyHolder struct {
	t           *testing.T
	binary, top string
}

func newKeyHolder(t *testing.T) keyHolder {
	return keyHolder{t, testenv.Binary(t, "envagent"), t.TempDir()}
}

func (h keyHolder) another() keyHolder { return keyHolder{h.t, h.binary, h.t.TempDir()} }

func (h keyHolder) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.t.Context(), h.binary, append(args, "--state-dir", h.top+"/state")...)
	cmd.Env = append(os.Environ(), "CFINPUTS="+h.top+"/inputs")
	return cmd
}

func (h keyHolder) exits(code int, args ...string) string {
	h.t.Helper()
	cmd := h.command(args...)
	output, _ := cmd.CombinedOutput()
	require.Equal(h.t, code, cmd.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

// serve starts a server. await reads its log up to a text, and returns the rest of that line.
func (h keyHolder) serve(args ...string) (server *exec.Cmd, await func(text string) string) {
	server = h.command(append([]string{"serve"}, args...)...)
	stderr, err := server.StderrPipe()
	require.NoError(h.t, err)
	require.NoError(h.t, server.Start())
	h.t.Cleanup(func() { _ = server.Wait() })
	lines := bufio.NewScanner(stderr)
	return server, func(text string) string {
		h.t.Helper()
		for lines.Scan() {
			if _, rest, ok := strings.Cut(lines.Text(), text); ok {
				return rest
			}
			h.t.Log(lines.Text())
		}
		require.FailNow(h.t, "the server ended without logging "+text)
		return ""
	}
}

// invite returns the command that joins h.
func (h keyHolder) invite(address string, flags ...string) []string {
	var i fleet.Invitation
	require.NoError(h.t, json.Unmarshal([]byte(h.exits(0, append([]string{"key", "token", "--json"}, flags...)...)), &i))
	return []string{"join", address, "--fingerprint", i.Fingerprint, "--token", i.Token}
}

func TestJoinEnrolsAHostInOneCommand(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	web, late := hub.another(), hub.another()
	_, await := hub.serve("--listen", "127.0.0.1:0")
	address := strings.Fields(await("serving on "))[0]
	assert.Contains(t, hub.exits(0, "key", "token", "--for", "1ms"), "envagent join "+address+" --fingerprint")
	join := hub.invite(address, "--name", "web1")

	assert.Contains(t, web.exits(1, append(join, "--fingerprint", late.exits(0, "key"))...), "another key")
	assert.Contains(t, web.exits(0, "key", "list"), "no keys")
	assert.NoDirExists(t, web.top+"/inputs")

	assert.Contains(t, web.exits(0, join...), "joined hub at "+address+" as web1")
	assert.Contains(t, await("enrolled web1"), strings.TrimSpace(web.exits(0, "key")))
	assert.Regexp(t, `hub +hub +`+address, web.exits(0, "key", "list"))
	assert.Contains(t, web.exits(0, join...), "kept "+web.top+"/inputs/update.conf")
	assert.Contains(t, late.exits(1, join...), "used up")

	writeFile(t, late.top+"/inputs/site.cf", "control:\n")
	second := append(hub.invite(address), "--name", "web1")
	assert.Contains(t, late.exits(1, second...), "belongs to another key")
	assert.Contains(t, late.exits(0, append(second, "--name", "web2")...), "is left alone")
	assert.NoFileExists(t, late.top+"/inputs/update.conf")

	hub.exits(0, "key", "revoke", "web1")
	assert.Contains(t, web.exits(1, hub.invite(address)...), "revoked")
}

func TestServeReloadsAndKeepsItsLastGoodPolicy(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	path, good := hub.top+"/inputs/cfservd.conf", "control: BindToInterface = ( 127.0.0.1 ) Port = ( 0 )\n"
	writeFile(t, path, good+"MaxConection = ( 9 ) TrustKeysFrom = ( 127.0.0.1 )")
	server, await := hub.serve()
	assert.Contains(t, await("MaxConection has no effect"), "did you mean MaxConnections?")
	assert.Contains(t, await("TrustKeysFrom has no effect"), "first use")
	address := strings.Fields(await("serving on "))[0]
	assert.Contains(t, hub.exits(1, "serve", "--listen", "127.0.0.1:0"), "another envagent serve")

	for _, step := range [][]string{
		{"control: x = (", "the last good policy stays"},
		{good + "MaxConnections = ( 0 )", "the last good policy stays", "serving on " + address},
		{good, "serving on " + address, "reloaded"},
	} {
		writeFile(t, path, step[0])
		require.NoError(t, server.Process.Signal(syscall.SIGHUP))
		for _, text := range step[1:] {
			await(text)
		}
		hub.another().exits(0, hub.invite(address, "--name", "web1")...)
		hub.exits(0, "key", "revoke", "web1")
	}
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	require.NoError(t, server.Wait())
	assert.NoFileExists(t, hub.top+"/state/agent/serve.address")
}
