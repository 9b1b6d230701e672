package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent"
	"homeostat/agent/fleet"
	"homeostat/internal/testutil/testenv"
)

// commitPolicy commits a cfagent.conf to the repository at top, which it makes if need be, and returns the id.
func commitPolicy(t *testing.T, top, subject, text string) string {
	t.Helper()
	writeFile(t, top+"/cfagent.conf", text)
	var output []byte
	for _, args := range [][]string{{"init", "--initial-branch=main"}, {"add", "--all"}, {"commit", "--message", subject}, {"rev-parse", "HEAD"}} {
		git := exec.CommandContext(t.Context(), testenv.NeedProgram(t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.org"}, args...)...)
		git.Dir, git.Env = top, []string{"PATH=" + os.Getenv("PATH")}
		var err error
		output, err = git.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return strings.TrimSpace(string(output))
}

func TestHostsFollowTheChosenRevision(t *testing.T) {
	t.Parallel()
	hub, web := newKeyHolder(t), newKeyHolder(t)
	repository := hub.top + "/policy"
	commit := func(word string) string {
		return commitPolicy(t, repository, "Say "+word, "control: actionsequence = ( editfiles ) IfElapsed = ( 0 )\n"+
			"editfiles: { "+web.top+"/motd AutoCreate EmptyEntireFilePlease AppendIfNoSuchLine \""+word+"\" }\n")
	}
	lastRun := func() (commit string, modified bool) {
		var history agent.HistoryReport
		require.NoError(t, json.Unmarshal([]byte(web.exits(0, "history", "--json")), &history))
		revision := history.Runs[len(history.Runs)-1].Revision
		return revision.Commit, revision.Modified
	}
	converges := func(word, want string) {
		t.Helper()
		web.exits(0, "run", "-q")
		motd, err := os.ReadFile(web.top + "/motd")
		require.NoError(t, err)
		assert.Equal(t, word+"\n", string(motd))
		got, modified := lastRun()
		assert.Equal(t, want, got)
		assert.False(t, modified)
	}
	one := commit("one")
	assert.Contains(t, hub.exits(1, "fleet", "switch", "main"), "not a hub")
	writeFile(t, hub.top+"/inputs/cfservd.conf", "control: PolicyRepository = ( "+repository+" )\nadmit: /policy *\n")
	_, await := hub.serve("--listen", "127.0.0.1:0")
	await("no revision is live yet")
	web.exits(0, hub.invite(strings.Fields(await("serving on "))[0], "--name", "web1")...)
	assert.Contains(t, web.exits(2, "run", "-q"), "no revision is live yet")

	assert.Equal(t, "now live: "+one[:8]+" Say one\n", hub.exits(0, "fleet", "switch", "main"))
	two := commit("two")
	assert.Contains(t, hub.exits(0, "fleet", "switch", "-n", "main"), "would be live: "+two[:8])
	converges("one", one)
	hub.exits(0, "fleet", "switch", "main", "--reason", "ticket 7")
	converges("two", two)

	commitPolicy(t, repository, "Slip", "files:\n /etc/motd mdoe=644\n")
	assert.Regexp(t, `(?s)^cfagent.conf:2:12: "mdoe" is not an option.*\^\n.*its policy has errors`, hub.exits(2, "fleet", "switch", "main"))
	assert.Contains(t, hub.exits(2, "fleet", "switch", "v9"), "no such commit")
	assert.Contains(t, hub.exits(0, "fleet", "switch", two), "already live")
	hub.exits(0, "fleet", "switch", "main", "--unchecked")
	web.exits(1, "run", "-q")
	got, _ := lastRun()
	assert.Equal(t, two, got, "the host checks for itself, and does not claim what it refused")

	assert.Contains(t, hub.exits(1, "fleet", "leftovers"), "was not a rollback")
	hub.exits(0, "fleet", "rollback")
	change := "\n  web1: " + web.top + "/motd: replace the content\n"
	assert.Contains(t, hub.exits(0, "fleet", "rollback"), "gone back to: web1\n\nGoing back does not undo"+change)
	converges("one", one)
	assert.Equal(t, "No reported change is left that going back does not undo\n\nChanged again since going back"+change, hub.exits(0, "fleet", "leftovers"))
	assert.Contains(t, hub.exits(1, "fleet", "rollback"), "no earlier revision")
	assert.Regexp(t, `(?s)Say one.*Say two.*: ticket 7.*Slip.*unchecked.*Say two.*rollback by.*until now +`+one[:8], hub.exits(0, "fleet", "log", "--host", "web1"))
	assert.Contains(t, hub.exits(0, "fleet", "log", "--at", "1d"), "the log begins at")

	writeFile(t, web.top+"/inputs/cfagent.conf", "control: actionsequence = ( files )\n")
	web.exits(0, "run", "-q", "-f", web.top+"/inputs/cfagent.conf")
	got, modified := lastRun()
	assert.Equal(t, one, got)
	assert.True(t, modified)
}

func TestSwitchingOutsideTheWindowsNeedsForce(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	repository, path := hub.top+"/policy", hub.top+"/inputs/cfservd.conf"
	windows := func(text string) {
		writeFile(t, path, "control: PolicyRepository = ( "+repository+" ) MaintenanceWindows = ( "+text+" )\n")
	}
	one := commitPolicy(t, repository, "One", "control: actionsequence = ( files )\n")
	two := commitPolicy(t, repository, "Two", "control: actionsequence = ( tidy )\n")
	windows("Saturday.Hr2")
	assert.Contains(t, hub.exits(2, "serve", "--listen", "127.0.0.1:0"), "did you mean Hr02?")
	windows("Yr2001.Saturday Yr2002.(Hr02|Hr03)")
	server, await := hub.serve("--listen", "127.0.0.1:0")
	await("serving on ")

	assert.Contains(t, hub.exits(1, "fleet", "switch", one), "--force overrides this")
	assert.Contains(t, hub.exits(0, "fleet", "switch", one, "--force"), "forced outside")
	hub.exits(0, "fleet", "switch", two, "--force")
	hub.exits(1, "fleet", "rollback")
	windows("Yr2001 !Yr2001")
	require.NoError(t, server.Process.Signal(syscall.SIGHUP))
	await("reloaded")
	hub.exits(0, "fleet", "rollback")

	commitPolicy(t, repository, "Lacks a file", "control: actionsequence = ( files )\nimport: cf.site\n")
	assert.Contains(t, hub.exits(2, "fleet", "switch", "-n", "main"), "cannot import")
	commitPolicy(t, repository, "Only the hub lacks them", "control: actionsequence = ( files )\nimport: cf.$(host)\n"+hub.top+"/local.cf\n")
	assert.Equal(t, 2, strings.Count(hub.exits(0, "fleet", "switch", "-n", "main"), "warning: cannot import"))

	var log fleet.RevisionLogReport
	require.NoError(t, json.Unmarshal([]byte(hub.exits(0, "fleet", "log", "--json")), &log))
	var got [][]any
	for _, p := range log.Periods {
		got = append(got, []any{p.Live, p.Refused, p.Forced})
	}
	assert.Equal(t, [][]any{{one, true, false}, {one, false, true}, {two, false, true}, {one, true, false}, {one, false, false}}, got)
}
