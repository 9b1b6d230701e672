package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHostsOwnServerFileOutlastsTheFetch(t *testing.T) {
	t.Parallel()
	hub, web := newKeyHolder(t), newKeyHolder(t)
	const mine, theirs = "control: PokePeers = ( hub )\n", "control: MaxConnections = ( 9 )\n"
	without := commitPolicy(t, hub.top+"/repo", "without", "control: version = ( 1 )\n")
	writeFile(t, hub.top+"/repo/cfservd.conf", theirs)
	with := commitPolicy(t, hub.top+"/repo", "with", "control: version = ( 2 )\n")
	writeFile(t, hub.top+"/inputs/cfservd.conf", "control: PolicyRepository = ( "+hub.top+"/repo )\nadmit: /policy *\n")
	_, await := hub.serve("--listen", "127.0.0.1:0")
	web.exits(0, hub.invite(strings.Fields(await("serving on "))[0], "--name", "web")...)
	fetch := func(commit string) {
		hub.exits(0, "fleet", "switch", commit)
		web.exits(0, "run", "-q")
	}

	path := web.top + "/inputs/cfservd.conf"
	writeFile(t, path, mine)
	fetch(without)
	assert.Equal(t, mine, contentOf(t, path))
	assert.NotContains(t, web.exits(0, "run", "-q", "-I"), "repaired")
	fetch(with)
	assert.Equal(t, theirs, contentOf(t, path))
	fetch(without)
	assert.NoFileExists(t, path, "what a revision brought goes with it")
}

func TestAReloadSaysThatTheServersFileIsGone(t *testing.T) {
	t.Parallel()
	h := newKeyHolder(t)
	path := h.top + "/inputs/cfservd.conf"
	writeFile(t, path, "control:\n")
	server, await := h.serve("--listen", "127.0.0.1:0")
	await("serving on ")
	require.NoError(t, os.Remove(path))
	require.NoError(t, server.Process.Signal(syscall.SIGHUP))
	assert.Contains(t, await(path), "the defaults apply")
}
