//go:build soak && linux

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

func (s *site) publishAnomaly() {
	dirs := statedir.Under(web + "/state")
	require.NoError(s.t, dirs.MakeForDaemon())
	require.NoError(s.t, feed.Write(dirs.Run, feed.Feed{Time: time.Now(), IntervalSeconds: 3600, Observables: []feed.Observable{{
		Name: "gauge", Level: feed.Anomalous, Direction: feed.High, Classes: []feed.Class{{Name: "gauge_high_anomalous"}, {Name: "gauge_high_dev2"}},
	}}}))
}

func (s *site) publishSuspect(address string) {
	ranking := evidence.Ranking{Time: time.Now(), Excess: 1, Top: []evidence.Suspect{{Name: address, Excess: 1, Handshake: true}}}
	present := evidence.Present{Observables: map[string]evidence.Suspects{"gauge": {Addresses: ranking}}}
	require.NoError(s.t, evidence.PresentFile(statedir.Under(web+"/state").Daemon).Replace(present))
}

// recall puts both hosts to work after gainExperience, and returns what they are found to remember.
// It uses up the state.
func (s *site) recall() map[string]string {
	found := map[string]string{}
	ask := func(host string, args ...string) string { out, _ := s.try(host, args...); return out }
	find := func(what, text, pattern string) {
		found[what] = strings.Join(regexp.MustCompile(pattern).FindAllString(text, -1), "\n")
	}
	lacks := func(what, text, part string) {
		if found[what] = ""; !strings.Contains(text, part) {
			found[what] = "kept"
		}
	}
	list := func(what string, records []record) {
		if found[what] = ""; records != nil {
			found[what] = fmt.Sprint(records)
		}
	}
	const key = `sha256-[0-9a-f]{64}`
	for _, host := range []string{hub, web} {
		find(filepath.Base(host)+"'s key", ask(host, "key"), key)
		find(filepath.Base(host)+"'s peers", ask(host, "key", "list", "--json"), key)
	}
	list("records", s.records(web))
	ask(hub, "fleet")
	ask(hub, "fleet", "log")
	find("the pause", ask(web, "pause"), "moving house")
	find("the block", ask(web, "pause"), `against 203\.0\.113\.9`)
	find("the backup", ask(web, "undo", "-n", "3"), `kept: put back the old content`)
	ask(web, "pause", "--resume")

	defer s.serve()()
	find("the choice", ask(hub, "fleet", "log"), `\bv[12]\b`)
	find("the rollout", ask(hub, "fleet", "rollout", "status", "--json"), `"state": ?"\w+"`)
	s.publishAnomaly()
	s.write(web+"/watched/file", "changed")
	require.NoError(s.t, os.Remove(web+"/inputs/cfagent.conf"))
	out := ask(web, "run", "-v")
	reports := s.records(hub)
	list("reports", reports[:min(len(reports), 4)]) // Those of gainExperience.
	if found["the policy"] = contentOf(web + "/inputs/cfagent.conf"); found["the policy"] == "" {
		return found
	}
	lacks("locks", out, "\nthe locked rule ran")
	lacks("the incident", out, "\nthe countermeasure ran")
	lacks("the suspect", out, "no $(culprit_address_gauge)")
	find("timers", out, `timed rule ran.*\d\d:\d\d`)
	find("persistent classes", out, "the class is remembered")
	find("checksums", out, `watched/file.*changed`)
	find("the refused change", out, `keeps its old files, since this change was put back`)
	find("the request", out, `skipped: Reserve: waiting`)
	s.write(web+"/kill-agent", "#!/bin/sh\necho done >/run/site/web/restarted\n")
	find("the follow-up", out+ask(web, "run", "-K", "-D", "dying"), `(?m)^.*the follow-up ran$`)
	found["the restart that was owed"] = contentOf(web + "/restarted")

	s.write(web+"/scheduled.cf", "broken")
	s.write(web+"/mailbox", "")
	find("the last good policy", ask(web, "schedule", "--once", "-q", "--json", "-f", "scheduled.cf"), `"last_good": ?true`)
	find("waiting mail", contentOf(web+"/mailbox"), "the scheduled policy ran")
	return found
}
