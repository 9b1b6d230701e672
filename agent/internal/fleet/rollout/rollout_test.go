package rollout

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/runlog"
	"homeostat/internal/exchange/feed"
)

func TestAGoodRevisionBecomesLive(t *testing.T) {
	s := newSite(t)
	s.start(twoSteps)
	s.hub.Commit(map[string]string{"cfagent.conf": "# 3"})
	s.hub.Git("branch", "--force", "v2")
	assert.Equal(t, map[string][]string{s.v2: {"canary-1"}}, s.served().Pinned)
	s.expect(s.look(), Running, "canary-1: it has not yet reported")

	s.expect(s.run(s.canary, repairing("copy", "/etc/motd")), Running, "has not converged: its last run repaired /etc/motd")
	s.pass(time.Hour)
	s.expect(s.run(s.canary, repairing("shellcommands", "/bin/report")), Running, "watched for 0s of 30m")
	s.pass(20 * time.Minute)
	s.expect(s.run(s.canary, repairing("files", "/tmp/drift")), Running, "of 30m")
	s.pass(11 * time.Minute)
	s.expect(s.look(), Running, "of 30m") // The hub's own clock vouches for nothing.
	assert.Equal(t, s.v1, s.served().For("web1"))

	assert.Len(t, s.run(s.canary).Waiting, 3)
	assert.Equal(t, s.v2, s.served().Live)
	s.run(s.canary)
	s.expect(s.run(s.web1), Running, "web2: it has not yet reported")
	s.expect(s.run(s.web2), Done, "is live")
}

func TestAnAnomalyBetweenReportsSendsItBack(t *testing.T) {
	s := newSite(t, "Hr10.Q1")
	s.start(twoSteps)
	s.run(s.canary, repairing("copy", "/etc/motd"), repairing("copy", "/etc/new\x1b"), repairing("shellcommands", "/bin/storm"))
	s.pass(2 * time.Minute)
	s.canary.level = feed.Anomalous
	s.pass(time.Minute)
	s.canary.level = feed.Normal
	s.pass(time.Hour)

	status := s.run(s.canary)
	s.expect(status, RolledBack, "step 1 (canary) failed: canary-1: procs_high_anomalous, 3m after")
	assert.True(t, s.served().Same(revision.Selection{Live: s.v1}), "going back needs no window")
	assert.Equal(t, []string{"canary-1"}, status.Returning)
	assert.Len(t, status.NotUndone, 3)

	status = s.run(s.canary, repairing("copy", "/etc/motd"))
	assert.Contains(t, status.String(), `
Going back does not undo
  canary-1: /etc/new\x1b: change it
  canary-1: /bin/storm: change it

Changed again since going back
  canary-1: /etc/motd: change it
`)
	assert.Empty(t, status.Returning)

	s.hub.Switch(s.v2)
	assert.Equal(t, status.Leftovers, s.run(s.canary, repairing("copy", "/etc/later")).Leftovers)
}

func TestAnOlderAnomalyOnlyDelays(t *testing.T) {
	s := newSite(t)
	s.canary.level = feed.Anomalous
	s.pass(time.Minute)
	s.start(twoSteps)
	s.run(s.canary)
	s.pass(time.Hour)
	s.expect(s.run(s.canary), Running, "procs was anomalous already")
	s.canary.level = feed.Normal
	s.pass(30 * time.Minute)
	assert.Equal(t, 2, s.run(s.canary).Step)
}

func TestABlindDaemonHaltsIt(t *testing.T) {
	for says, level := range map[string]string{"its daemon is silent:": "", "still learning procs": feed.Learning, "for part of the step": ""} {
		t.Run(says, func(t *testing.T) {
			s := newSite(t)
			s.start(twoSteps)
			s.run(s.canary)
			s.canary.level = level
			s.pass(5 * time.Minute)
			if strings.HasPrefix(says, "for part") {
				s.canary.level = feed.Normal
			}
			s.pass(time.Hour)
			s.expect(s.run(s.canary), Halted, says)

			s.canary.level = feed.Normal
			s.pass(time.Hour)
			s.expect(s.run(s.canary), Halted, says)
			assert.Equal(t, s.v1, s.served().Live)
			s.resume()
			s.expect(s.run(s.canary), Running, "watched for 0s")
			s.pass(31 * time.Minute)
			assert.Equal(t, 2, s.run(s.canary).Step)
		})
	}
}

func TestAHostThatCannotBeWatchedDoesNotGetTheRevision(t *testing.T) {
	s := newSite(t)
	s.canary.level = feed.Learning
	s.pass(time.Minute)
	s.report(s.canary, s.v1)
	s.start(twoSteps)
	assert.Contains(t, s.warnings[0], "it will halt at canary-1")
	s.expect(s.look(), Running, "at its last report, its daemon is still learning procs")
	s.expect(s.run(s.canary), Halted, "cannot begin")
	assert.Empty(t, s.served().Pinned)

	s.canary.level = feed.Normal
	s.pass(time.Minute)
	s.resume()
	s.run(s.canary)
	assert.Equal(t, s.v2, s.served().For("canary-1"))
}

func TestAHaltedRolloutStillGoesBack(t *testing.T) {
	s := newSite(t)
	s.start(twoSteps)
	s.run(s.canary)
	s.pass(3 * time.Hour)
	s.expect(s.look(), Halted, "canary-1: it is silent")
	s.canary.level = feed.Anomalous
	s.pass(time.Minute)
	s.expect(s.run(s.canary), RolledBack, "procs_high_anomalous")
}

func TestNoHostIsBlamedForTheHubsAbsence(t *testing.T) {
	s := newSite(t)
	s.start(twoSteps)
	s.pass(24 * time.Hour)
	s.awake = s.now
	s.expect(s.look(), Running, "not yet reported")

	before := s.canary.State
	for range triesBeforeBlame {
		s.report(s.canary, s.v2, failed)
	}
	s.canary.State = before
	s.expect(s.look(), Running, "on their way")
	s.expect(s.run(s.canary), Running, "watched for 0s")
}

func TestARevisionThatFailsOrNeverConverges(t *testing.T) {
	s := newSite(t)
	s.start(twoSteps)
	s.run(s.canary, failed)
	s.expect(s.run(s.canary, failed), Running, "nginx failed: no such package")
	s.expect(s.run(s.canary, failed), RolledBack, "in 3 runs in a row, nginx failed")

	s.start(twoSteps)
	for range 4 {
		s.pass(time.Hour)
		s.expect(s.run(s.canary, repairing("copy", "/etc/fought")), map[bool]State{true: RolledBack, false: Running}[len(s.canary.records) == 8], "/etc/fought")
	}
}

func TestRunsThatProveNothing(t *testing.T) {
	s := newSite(t)
	s.start(`[[step]]` + "\nrevision='v2'\nhosts='canary_1'\ntimeout='10m'")
	for says, edit := range map[string]func(*runlog.Record){
		"was dry":          func(r *runlog.Record) { r.Dry = true },
		"paused (moving)":  func(r *runlog.Record) { r.Dry, r.Paused, r.PauseReason = true, true, "moving" },
		"it is paused":     func(r *runlog.Record) { r.Dry, r.Paused = true, true },
		"still runs":       func(r *runlog.Record) { r.Revision.Commit = s.v1 },
		"not from the hub": func(r *runlog.Record) { r.Revision.Commit = "" },
		"has been altered": func(r *runlog.Record) { r.Revision.Modified = true },
		"was interrupted":  func(r *runlog.Record) { r.Ending = runlog.Interrupted },
	} {
		s.expect(s.run(s.canary, edit), Running, says)
	}
	s.pass(11 * time.Minute)
	s.expect(s.run(s.canary, func(r *runlog.Record) { r.Dry = true }), Halted, "after 10m, its last run was dry")
	s.resume()
	s.expect(s.run(s.canary), Done, "others still get "+revision.Short(s.v1))
}

func TestWhereToGoOnFailure(t *testing.T) {
	s := newSite(t)
	safe := s.hub.Commit(map[string]string{"cfagent.conf": "# safe"})
	storm := func(onFailure string) Status {
		s.start(strings.Replace(twoSteps, "watch", "on_failure = '"+onFailure+"'\nwatch", 1))
		s.run(s.canary)
		s.canary.level = feed.Anomalous
		s.pass(time.Minute)
		s.canary.level = feed.Normal
		s.pass(time.Minute)
		return s.run(s.canary)
	}
	s.expect(storm("main"), RolledBack, "procs_high_anomalous")
	assert.True(t, s.served().Same(revision.Selection{Live: s.v1}.With(safe, "canary-1")))

	s.expect(storm("halt"), Halted, "procs_high_anomalous")
	assert.Equal(t, s.v2, s.served().For("canary-1"))
	s.resume()
	s.expect(s.run(s.canary), Running, "watched for 0s")

	s.expect(s.status(s.director().Abort(t.Context(), "ann")), Aborted, "ann sent it back")
	assert.Equal(t, safe, s.served().For("canary-1"))
	_, err := s.director().Resume(t.Context(), "ann", nil)
	assert.ErrorContains(t, err, "is over (aborted)")
}

func TestHostsThatAreNotWaitedFor(t *testing.T) {
	s := newSite(t)
	s.start("[[step]]\nrevision='v2'\nhosts='any'\nwait_for='web'")
	s.members = s.members[:2]
	s.expect(s.run(s.web1), Halted, "web2: the hub no longer knows it")
	_, err := s.director().Resume(t.Context(), "ann", []string{"web22"})
	require.ErrorContains(t, err, "did you mean web2?")
	s.expect(s.resume("web2"), Done, "is live")
}

func TestTheCanaryIsWatchedUntilTheNextStepBegins(t *testing.T) {
	s := newSite(t, "Hr10.Q1")
	s.start(twoSteps)
	s.run(s.canary)
	s.pass(time.Hour)
	require.NotEmpty(t, s.run(s.canary).Delay)
	s.canary.level = feed.Anomalous
	s.pass(23 * time.Hour)
	s.expect(s.run(s.canary), RolledBack, "step 1 (canary) failed")
	assert.True(t, s.served().Same(revision.Selection{Live: s.v1}))
	assert.Contains(t, s.director().Metrics(), "\n"+stateMetric+`{state="rolled_back"} 1`+"\n")
}

func TestLaterStepsWaitForAWindow(t *testing.T) {
	s := newSite(t, "Hr11.Q1")
	require.ErrorIs(t, s.try(twoSteps, false), revision.ErrOutsideWindow)
	s.pass(time.Hour)
	s.start(twoSteps)
	s.run(s.canary)
	s.pass(time.Hour)
	assert.Equal(t, "a maintenance window, which opens at 2026-03-03 11:00", s.run(s.canary).Delay)
	assert.Equal(t, s.v1, s.served().Live)
	s.pass(23 * time.Hour)
	s.expect(s.run(s.canary), Running, "not yet reported")
	assert.Equal(t, s.v2, s.served().Live)
}
