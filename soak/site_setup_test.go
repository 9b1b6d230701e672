//go:build soak && linux

package soak

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// commit adds files to the hub's repository, and tags the commit.
func (s *site) commit(tag string, files map[string]string) {
	for name, text := range files {
		s.write(hub+"/repo/"+name, text)
	}
	for _, args := range []string{"init --template= --initial-branch=main", "add --all", "commit --message " + tag, "tag " + tag} {
		git := exec.Command("git", strings.Fields("-c user.name=admin -c user.email=admin@example.org "+args)...)
		git.Dir, git.Env = hub+"/repo", []string{"PATH=" + os.Getenv("PATH"), "TZ=UTC"}
		out, err := git.CombinedOutput()
		require.NoError(s.t, err, "%s", out)
	}
}

// join starts the hub on the revision v1, and enrols the host.
func (s *site) join() (stop func()) {
	s.write(hub+"/inputs/cfservd.conf", "control: PolicyRepository = ( "+hub+"/repo )\nadmit: /policy *\n")
	stop = s.serve()
	s.must(hub, "fleet", "switch", "v1")
	var invitation struct{ Token, Fingerprint string }
	require.NoError(s.t, json.Unmarshal([]byte(s.must(hub, "key", "token", "--name", "web", "--json")), &invitation))
	s.must(web, "join", "127.0.0.1", "--fingerprint", invitation.Fingerprint, "--token", invitation.Token)
	return stop
}

// With the class elsewhere, thoroughPolicy looks at nothing outside the state folder.
const thoroughPolicy = `control:
  actionsequence = ( copy files shellcommands services methods )
  IfElapsed = ( 0 )
  site = ( /run/site/web )
copy:
  !elsewhere::
    $(site)/source dest=$(site)/copy type=checksum backup=false define=copied
    $(site)/app.bad dest=$(site)/app.conf type=checksum backup=false partof=app
    $(site)/source dest=$(site)/kept type=checksum
    $(site)/large dest=$(site)/mirror
  dying:: $(site)/app.bad dest=$(site)/db.conf type=checksum backup=false partof=db
files:
  !elsewhere:: $(site)/watched checksum=sha256 recurse=inf
shellcommands:
  "/bin/echo the locked rule ran" ifelapsed=5000000
  "/bin/echo the timed rule ran" every=52w jitter=1w
  copied:: "/bin/echo the follow-up ran" ifelapsed=5000000
  gauge_high_anomalous:: "/bin/echo the countermeasure ran"
  gauge_high_anomalous.!elsewhere::
    "/bin/echo blocked $(culprit_address_gauge)" undo="/bin/echo let in $(culprit_address_gauge)" undoafter=52w
services:
  !elsewhere:: app restart="/bin/true" check="/bin/grep -q good $(site)/app.conf" wait=1 settle=0
  dying:: db restart="$(site)/kill-agent" check="/bin/true" wait=1 settle=0
methods:
  !elsewhere:: Reserve(small) action=cf.reserve server=hub expireafter=43200
alerts:
  first:: SetState(remembered,5000000,Preserve)
  remembered:: "the class is remembered"
`

const scheduledPolicy = `control:
  actionsequence = ( shellcommands )
  IfElapsed = ( 0 )
  smtpserver = ( /run/site/web/sendmail )
  EmailTo = ( admin@example.org )
shellcommands:
  "/bin/echo the scheduled policy ran"
`

// gainExperience leaves both hosts with something in each of their state files, for recall to find.
func (s *site) gainExperience() {
	for name, text := range map[string]string{
		"source": "one", "app.conf": "good", "app.bad": "bad", "db.conf": "old", "watched/file": "as it was", "scheduled.cf": scheduledPolicy,
		"sendmail":   "#!/bin/sh\ntest -e /run/site/web/mailbox || exit 75\ncat >>/run/site/web/mailbox\n",
		"kill-agent": "#!/bin/sh\nkill -9 \"$(cat /run/site/pid)\"\n",
	} {
		s.write(web+"/"+name, text)
	}
	s.write(web+"/large", strings.Repeat("x", 64<<10))
	require.NoError(s.t, errors.Join(os.Chmod(web+"/sendmail", 0o755), os.Chmod(web+"/kill-agent", 0o755)))
	s.commit("v1", map[string]string{"cfagent.conf": thoroughPolicy})
	s.commit("v2", map[string]string{"notes": "for a rollout\n"})
	defer s.join()()
	s.must(hub, "key", "token", "--name", "spare")
	s.publishAnomaly()
	s.publishSuspect("203.0.113.9")
	s.try(web, "schedule", "--once", "-q", "-f", "scheduled.cf")
	s.try(web, "run", "-D", "first")
	s.write(web+"/source", "two")
	time.Sleep(2100 * time.Millisecond) // A copy is remembered only once its times have settled.
	s.try(web, "run")
	s.write(hub+"/change.toml", "[[step]]\nrevision = 'v2'\nhosts = 'any'\ntimeout = '30d'\n")
	s.must(hub, "fleet", "rollout", "start", "change.toml")
	s.must(hub, "fleet", "rollout", "abort")
	s.try(web, "run")

	doomed := s.command(web, "run", "-D", "dying")
	doomed.Path, doomed.Args = "/bin/sh", append([]string{"sh", "-c", `echo $$ >/run/site/pid; exec "$@"`, "sh"}, doomed.Args...)
	require.ErrorContains(s.t, doomed.Run(), "killed")
	s.must(web, "pause", "--for", "52w", "--reason", "moving house")
}
