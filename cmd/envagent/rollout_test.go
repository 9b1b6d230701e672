package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/fleet"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// watchedHost has a feed, in which the test plays the daemon.
type watchedHost struct {
	keyHolder
	watch feed.Watch
}

// run takes a normal sample of rootprocs, and then runs the policy.
func (h *watchedHost) run() {
	now, dirs := time.Now(), statedir.Under(h.top+"/state")
	h.watch.Note(now, time.Hour, feed.Normal, "")
	require.NoError(h.t, dirs.MakeForDaemon())
	require.NoError(h.t, feed.Write(dirs.Run, feed.Feed{
		Time: now, IntervalSeconds: 3600, Observables: []feed.Observable{{Name: "rootprocs", Level: feed.Normal, Watch: h.watch}},
	}))
	h.exits(0, "run", "-K", "-q")
}

func TestARolloutAdvancesAndGoesBackAcrossARestart(t *testing.T) {
	t.Parallel()
	hub, canary, web := newKeyHolder(t), &watchedHost{keyHolder: newKeyHolder(t)}, &watchedHost{keyHolder: newKeyHolder(t)}
	assert.Contains(t, hub.exits(1, "fleet", "rollout"), "not a hub")
	commit := func(folder string) string {
		return commitPolicy(t, hub.top+"/repo", folder, "control: actionsequence = ( directories )\ndirectories: $(CFINPUTS)/../"+folder+"\n")
	}
	first, good, bad := commit("first"), commit("good"), commit("bad")
	writeFile(t, hub.top+"/inputs/cfservd.conf", "control: PolicyRepository = ( "+hub.top+"/repo )\nadmit: /policy *\n")
	server, await := hub.serve("--listen", "127.0.0.1:0")
	address := strings.Fields(await("serving on "))[0]
	hub.exits(0, "fleet", "switch", first)
	for name, h := range map[string]*watchedHost{"canary": canary, "web": web} {
		h.exits(0, hub.invite(address, "--name", name)...)
		h.run()
	}
	file := hub.top + "/change.toml"
	plan := func(commit, watch string) {
		writeFile(t, file, "[[step]]\nrevision='"+commit+"'\nhosts='canary'\nwatch='"+watch+"'\nobservables=['rootprocs']\n[[step]]\nhosts='any'\n")
	}

	plan(good, "soon")
	assert.Contains(t, hub.exits(2, "fleet", "rollout", "start", file), `step 1: watch cannot be "soon"`)
	plan(good, "1ms")
	assert.Contains(t, hub.exits(0, "fleet", "rollout", "start", "-n", file), "to canary, web")
	assert.Contains(t, hub.exits(1, "fleet", "rollout", "status"), "there is no rollout")
	assert.Contains(t, hub.exits(0, "fleet", "rollout", "start", file), "Waiting for\n  canary: it has not yet reported")
	assert.Contains(t, hub.exits(1, "fleet", "rollout", "wait", "--timeout", "1ms"), "running")
	web.run()
	assert.NoDirExists(t, web.top+"/good")
	for range 3 {
		canary.run()
	}
	await("step 2 (any)")
	for _, h := range []*watchedHost{canary, web, web} {
		h.run()
	}
	assert.Contains(t, hub.exits(0, "fleet", "rollout", "wait", "--timeout", "1m"), good[:8]+" is live")
	assert.DirExists(t, web.top+"/good")

	plan(bad, "1h")
	hub.exits(0, "fleet", "rollout", "start", file, "--reason", "ticket 42")
	canary.run()
	assert.NotContains(t, hub.exits(0, "fleet", "rollout"), "not running")
	require.NoError(t, server.Process.Kill())
	_ = server.Wait()
	assert.Contains(t, hub.exits(0, "fleet", "rollout"), "envagent serve is not running")
	assert.Equal(t, 1, strings.Count(hub.exits(1, "fleet", "rollout", "wait", "--timeout", "1ms"), "not running"))
	canary.watch.Note(time.Now(), time.Hour, feed.Anomalous, feed.High)
	_, await = hub.serve("--listen", address)
	await("serving on ")
	canary.run()
	assert.Contains(t, await("rolled back: "), "canary: rootprocs_high_anomalous")
	canary.run()
	web.run()
	assert.NoDirExists(t, web.top+"/bad")
	policy, err := os.ReadFile(canary.top + "/inputs/cfagent.conf")
	require.NoError(t, err)
	assert.Contains(t, string(policy), "good")

	var report fleet.RolloutReport
	require.NoError(t, json.Unmarshal([]byte(hub.exits(1, "fleet", "rollout", "wait", "--json")), &report))
	assert.Empty(t, report.Returning)
	require.Len(t, report.NotUndone, 1)
	assert.Equal(t, canary.top+"/bad", report.NotUndone[0].Object)
	assert.Empty(t, report.Revisited)
	assert.Contains(t, hub.exits(0, "fleet", "metrics"), `homeostat_fleet_rollout{state="rolled_back"} 1`)
	assert.Contains(t, hub.exits(0, "fleet", "log"), "rollback by rollout change")

	hub.exits(0, "fleet", "rollout", "start", file)
	assert.Regexp(t, `\(too\\x1b.slow\) sent it back`, hub.exits(0, "fleet", "rollout", "abort", "--reason", "too\x1b[slow"))
	assert.Regexp(t, `(?s)step 1 \(canary\), for \S+ \(ticket 42\)`, hub.exits(0, "fleet", "log"))
	assert.Regexp(t, `aborted by \S+ \(too\\x1b.slow\)`, hub.exits(0, "fleet", "log"))
}
