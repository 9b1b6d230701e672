package main

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/fleet"
	"homeostat/internal/testutil/testenv"
)

func TestPokeRunsAHostsOwnPolicyOnItsOwnTerms(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t, "envagent")
	hub, closed := newPartner(t, binary, "hub", ""), newPartner(t, binary, "closed", "")
	web := newPartner(t, binary, "web", "PokePeers = ( other hub ) PokeClasses = ( urgent broken )")
	hub.meet(web, closed)
	for _, host := range []partner{web, closed} {
		host.input("update.conf", "control: actionsequence = ( directories ) directories: TOP/updated")
		host.input("cfagent.conf", `control: actionsequence = ( directories shellcommands ) SplayTime = ( 600 ) AddInstallable = ( urgent broken )
directories: poked:: TOP/made urgent:: TOP/urgent
shellcommands: broken:: "/bin/sh -c 'exit 3'"`)
	}
	assert.NotContains(t, web.exits(0, "check"), "poked")

	assert.Contains(t, hub.exits(1, "poke", "web", "-D", "urgent,wipe"), `hub may not set "wipe"`)
	assert.Contains(t, hub.exits(2, "poke", "web", "nobody"), "nobody")
	assert.NoDirExists(t, web.top+"/made")

	output := hub.exits(1, "poke", "--all")
	assert.Contains(t, output, "web: 0 kept, 2 repaired, 2 skipped, 0 failed\n    repaired: "+web.top+"/updated")
	assert.Contains(t, output, "hub is not among the PokePeers")
	assert.NoDirExists(t, closed.top+"/updated")

	require.NoError(t, os.Remove(web.top+"/made"))
	var report struct{ Hosts []fleet.Poked }
	require.NoError(t, json.Unmarshal([]byte(hub.exits(0, "poke", "--json", "-D", "urgent", "web", web.key)), &report))
	require.Len(t, report.Hosts, 1)
	assert.Equal(t, 1, report.Hosts[0].Counts.Repaired)
	assert.Contains(t, report.Hosts[0].Output, "skipped: "+web.top+"/made")
	assert.DirExists(t, web.top+"/urgent")
	assert.NoDirExists(t, web.top+"/made", "IfElapsed holds")

	assert.Contains(t, hub.exits(1, "poke", "web", "-D", "broken"), "1 failed")
	web.input("cfagent.conf", "control: x = (")
	assert.Regexp(t, `(?s)its policy was refused.*error: .*cfagent.conf:1`, hub.exits(1, "poke", "web"))
	web.stop()
	assert.Contains(t, hub.exits(1, "poke", "web"), "cannot reach web")
	for _, wrong := range [][]string{{}, {"--all", "web"}, {"web", "--timeout", "2h"}, {"web", "--parallel", "0"}, {"web", "-D", "a;b"}} {
		hub.exits(2, append([]string{"poke"}, wrong...)...)
	}
}

func TestPokesAreSentInParallel(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t, "envagent")
	hub, a, b := newPartner(t, binary, "hub", ""), newPartner(t, binary, "a", "PokePeers = ( hub )"), newPartner(t, binary, "b", "PokePeers = ( hub )")
	hub.meet(a, b)
	// Neither end of a pipe opens without the other.
	require.NoError(t, syscall.Mkfifo(hub.top+"/pipe", 0o600))
	a.input("cfagent.conf", `control: actionsequence = ( shellcommands ) shellcommands: "/bin/echo met > `+hub.top+`/pipe" useshell=true timeout=60`)
	b.input("cfagent.conf", `control: actionsequence = ( shellcommands ) shellcommands: "/bin/cat `+hub.top+`/pipe" timeout=60`)
	assert.Contains(t, hub.exits(0, "poke", "a", "b"), "    met\n")
}

func TestAPokedRunOutlastsItsCallerAndAReload(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t, "envagent")
	hub, web := newPartner(t, binary, "hub", ""), newPartner(t, binary, "web", "PokePeers = ( hub ) PokePolicy = ( slow.cf )")
	hub.meet(web)
	require.NoError(t, syscall.Mkfifo(web.top+"/pipe", 0o600))
	web.input("slow.cf", `control: actionsequence = ( shellcommands directories ) shellcommands: "/bin/cat TOP/pipe" timeout=60 directories: TOP/made`)
	caller := hub.command("poke", "web")
	require.NoError(t, caller.Start())
	web.await("poked by hub")
	assert.Contains(t, hub.exits(1, "poke", "web"), "still running")
	require.NoError(t, caller.Process.Kill())
	require.Error(t, caller.Wait())
	require.NoError(t, web.server.Process.Signal(syscall.SIGHUP))
	web.await("reloaded")
	require.NoError(t, os.WriteFile(web.top+"/pipe", nil, 0o600))
	assert.Contains(t, web.await("the poked run ended"), "2 repaired")
}

func TestAPokeFallsBackOnTheLastGoodPolicy(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t, "envagent")
	hub, web := newPartner(t, binary, "hub", ""), newPartner(t, binary, "web", "PokePeers = ( hub )")
	hub.meet(web)
	web.input("update.conf", `control: MethodPeers = ( stranger ) IfElapsed = ( 0 ) alerts: poked:: "updating"`)
	web.input("cf.m", "control: MethodName = ( M )")
	web.input("cfagent.conf", `control: actionsequence = ( methods directories ) directories: poked:: TOP/made
methods: poked:: M() action=cf.m server=`+web.key)
	web.exits(0, "schedule", "--once")

	web.input("cfagent.conf", "control: AbortClasses = ( poked )")
	assert.Contains(t, hub.exits(1, "poke", "web"), "its policy was refused")
	assert.NoDirExists(t, web.top+"/made", "a policy that declines is not broken")

	web.input("cfagent.conf", "control: x = (")
	output := hub.exits(1, "poke", "web")
	assert.Regexp(t, `(?s)1 repaired.*last good one was run.*cfagent.conf:1`, output)
	assert.Equal(t, 1, strings.Count(output, "updating"))
	assert.Regexp(t, "MethodPeers: .*stranger", output, "those of update.conf still count")
	assert.DirExists(t, web.top+"/made")
}

func TestAPokedHubDoesNotRunItsWorkingTree(t *testing.T) {
	t.Parallel()
	binary := testenv.Binary(t, "envagent")
	admin, hub := newPartner(t, binary, "admin", ""), partner{keyHolder: keyHolder{t, binary, t.TempDir()}, name: "hub"}
	writeFile(t, hub.top+"/repo/cfservd.conf", "control: PolicyRepository = ( "+hub.top+"/repo ) PokePeers = ( admin )")
	writeFile(t, hub.top+"/repo/cfagent.conf", `alerts: poked:: "a draft"`)
	hub.input("cfagent.conf", `alerts: poked:: "its own"`)
	_, await := hub.serve("--listen", "127.0.0.1:0", "-f", hub.top+"/repo")
	words := strings.Fields(await("serving on "))
	hub.address, hub.key = words[0], words[len(words)-1]
	admin.meet(hub)
	assert.Contains(t, admin.exits(0, "poke", "hub"), "its own")
}
