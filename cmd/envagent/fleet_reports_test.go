package main

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/fleet"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/state/statedir"
)

// reportingHost joins a hub, and keeps a policy of its own. TOP stands for its folder.
func reportingHost(t *testing.T, hub keyHolder, address, name, policy string) keyHolder {
	h := newKeyHolder(t)
	writeFile(t, h.top+"/inputs/cfagent.conf", strings.ReplaceAll(policy, "TOP", h.top))
	h.exits(0, hub.invite(address, "--name", name)...)
	return h
}

func TestHostsReportAndQueueWhileTheHubIsAway(t *testing.T) {
	t.Parallel()
	hub, smtp := newKeyHolder(t), mailtest.Start(t, mail.StartTLS)
	assert.Contains(t, hub.exits(1, "fleet"), "not a hub")
	writeFile(t, hub.top+"/inputs/cfservd.conf", "control: MetricsListen = ( 127.0.0.1:0 ) SilentAfter = ( 15m )\n")
	server, await := hub.serve("--listen", "127.0.0.1:0")
	address := strings.Fields(await("serving on "))[0]
	motd := t.TempDir() + "/motd"
	writeFile(t, motd, "Hello.\n")
	policy := "control: actionsequence = ( editfiles ) IfElapsed = ( 0 ) %s\nclasses: webservers = ( %s )\neditfiles: { " + motd + "\nAppendIfNoSuchLine \"Managed.\" }\n"
	web := reportingHost(t, hub, address, "web1", fmt.Sprintf(policy, "", "any"))
	db := reportingHost(t, hub, address, "db1", fmt.Sprintf(policy, "DryRun = ( on )", "nosuch"))
	hub.exits(0, "key", "trust", "laptop", strings.TrimSpace(hub.another().exits(0, "key")))
	assert.Regexp(t, `db1 +silent +- +never`, hub.exits(0, "fleet"))
	assert.NotContains(t, hub.exits(0, "fleet"), "laptop", "a key that has not joined owes no reports")

	db.exits(0, "run", "-q")
	web.exits(0, "run", "-q", "-n")
	assert.Regexp(t, `web1 +silent(.*\n)db1 +dirty .* dry run; `+motd+": replace the content", hub.exits(0, "fleet"))

	require.NoError(t, server.Process.Kill())
	_, _ = server.Process.Wait()
	assert.Contains(t, web.exits(0, "run", "-q"), "the report for hub waits for the next run")
	_, await = hub.serve("--listen", address)
	metrics := await("metrics are at ")
	dirs := statedir.Under(web.top + "/state")
	require.NoError(t, dirs.MakeForDaemon())
	require.NoError(t, feed.Write(dirs.Run, feed.Feed{Time: time.Now(), IntervalSeconds: 60, Observables: []feed.Observable{
		{Name: "procs", Classes: []feed.Class{{Name: "procs_high_anomalous", Until: time.Now().Add(feed.Hold)}}},
	}}))
	assert.Empty(t, web.exits(0, "run", "-q"))

	var report fleet.HostsReport
	require.NoError(t, json.Unmarshal([]byte(hub.exits(0, "fleet", "--json", "--hosts", "webservers")), &report))
	require.Len(t, report.Hosts, 1)
	assert.Contains(t, hub.exits(0, "fleet", "--json"), `"host": "web1"`)
	assert.EqualValues(t, 2, report.Hosts[0].Received)
	assert.Equal(t, []string{"procs_high_anomalous"}, report.Hosts[0].Anomalies)
	assert.NotRegexp(t, `(?i)\b(hr\d\d|procs_\w+|envd_fresh)\b`, strings.Join(report.Hosts[0].Classes, " "))
	assert.Contains(t, hub.exits(0, "fleet", "--state", "dirty"), "1 host: 1 dirty.")
	assert.Contains(t, hub.exits(0, "fleet", "status", "--state", "dirty"), "1 host: 1 dirty.")
	assert.Contains(t, hub.exits(0, "fleet", "history", "web1"), "+Managed.")
	assert.Contains(t, hub.exits(0, "fleet", "wrong", motd), "Wrong on 2 of 2 hosts, and still wrong on 1.")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, metrics, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	scraped, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(scraped), `homeostat_fleet_hosts{state="anomalous"} 1`)
	assert.Equal(t, hub.exits(0, "fleet", "metrics"), string(scraped))

	assert.Contains(t, hub.exits(2, "fleet", "digest", "--mail"), "add smtpserver")
	writeFile(t, hub.top+"/inputs/cfservd.conf", fmt.Sprintf(
		"control: smtpserver = ( %s ) SmtpCAFile = ( %s ) SmtpUser = ( %s ) SmtpPasswordFile = ( %s ) EmailTo = ( ops@example.org )\n",
		smtp.Settings.Server, smtp.Settings.CAFile, smtp.Settings.Username, smtp.Settings.PasswordFile))
	assert.Contains(t, hub.exits(0, "fleet", "digest", "--mail", "--hosts", "WebServers"),
		"no host has reported the class WebServers; did you mean webservers?")
	assert.Empty(t, hub.exits(0, "fleet", "digest", "--mail"))
	require.Len(t, smtp.Mails(), 1)
	assert.Regexp(t, `(?s)would change.*on 1 host since .*: db1.*\+Managed\..*web1: procs_high_anomalous`, smtp.Mails()[0].Parts["text/plain"])

	for _, wrong := range [][]string{{"--state", "sad"}, {"--hosts", "a.|"}, {"history", "nobody"}, {"history"}, {"wrong", ""}, {"wrnog"}} {
		hub.exits(2, append([]string{"fleet"}, wrong...)...)
	}
}

func TestADaemonThatDidNotComeBackFromARebootIsReported(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	_, await := hub.serve("--listen", "127.0.0.1:0")
	web := reportingHost(t, hub, strings.Fields(await("serving on "))[0], "web1", "control:\n")
	web.exits(0, "run", "-q")
	assert.NotContains(t, hub.exits(0, "fleet"), "envd")
	dirs := statedir.Under(web.top + "/state")
	require.NoError(t, dirs.MakeForDaemon())
	require.NoError(t, feed.Write(dirs.Daemon, feed.Feed{Time: time.Now(), IntervalSeconds: 60}))
	web.exits(0, "run", "-q")
	assert.Regexp(t, `web1 .* envd has not sampled since`, hub.exits(0, "fleet"))
}

func TestSecretsStayOnTheHost(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	_, await := hub.serve("--listen", "127.0.0.1:0")
	web := reportingHost(t, hub, strings.Fields(await("serving on "))[0], "web1", `
control: actionsequence = ( shellcommands editfiles )
shellcommands:
  "/bin/sh -c true hunter2"
  "/bin/sh -c false hunter2"
editfiles:
  { TOP/private
    WarnIfLineContaining "password"
    AppendIfNoSuchLine "token=hunter2"
  }
`)
	require.NoError(t, os.WriteFile(web.top+"/private", []byte("password=hunter2\n"), 0o600))
	web.exits(0, "run", "-q", "-n", "--record")
	web.exits(1, "run", "-q")
	assert.Contains(t, web.exits(0, "history"), "hunter2")
	assert.Regexp(t, `web1 +failing.* /bin/sh \(line 5\)`, hub.exits(0, "fleet"))
	require.NoError(t, filepath.WalkDir(hub.top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			assert.NotContains(t, string(data), "hunter2", path)
		}
		return err
	}))
}

func TestMistakesInTheSettingsOfReportsAreRefused(t *testing.T) {
	t.Parallel()
	hub := newKeyHolder(t)
	for setting, remedy := range map[string]string{"SilentAfter = ( soon )": "such as 15m", "MetricsListen = ( 9308 )": "ADDRESS:PORT"} {
		writeFile(t, hub.top+"/inputs/cfservd.conf", "control: "+setting)
		assert.Contains(t, hub.exits(2, "serve", "--listen", "127.0.0.1:0"), remedy)
	}
}
