package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/runlog"
	"homeostat/internal/exchange/feed"
)

// betweenSteps has a canary that has passed, and 23 hours to go until the next window.
func betweenSteps(t *testing.T) *site {
	s := newSite(t, "Hr10.Q1")
	s.start(twoSteps)
	s.run(s.canary)
	s.pass(time.Hour)
	require.Equal(t, 2, s.run(s.canary).Step)
	return s
}

func TestACanaryThatDiesAfterItsWatchHaltsIt(t *testing.T) {
	s := betweenSteps(t)
	s.pass(23 * time.Hour)
	s.expect(s.look(), Halted, "step 1 (canary): canary-1: it is silent")
	s.expect(s.resume(), Running, "not yet reported")
	assert.Equal(t, s.v1, s.served().Live)
}

func TestADaemonThatStopsAfterItsWatchHaltsIt(t *testing.T) {
	s := betweenSteps(t)
	s.canary.level = ""
	s.pass(23 * time.Hour)
	s.expect(s.run(s.canary), Halted, "its daemon is silent")
	assert.Equal(t, s.v1, s.served().Live)
}

func TestRulesThatFailAfterTheWatchSendItBack(t *testing.T) {
	s := betweenSteps(t)
	s.run(s.canary, failed)
	s.run(s.canary, failed)
	s.expect(s.run(s.canary, failed), RolledBack, "step 1 (canary) failed")
}

func TestARevokedHostNoLongerVouches(t *testing.T) {
	s := betweenSteps(t)
	s.members = s.members[1:]
	s.expect(s.look(), Halted, "no longer knows it")
}

func TestAHubThatWasAwayAsksForNewsFirst(t *testing.T) {
	s := betweenSteps(t)
	s.pass(23 * time.Hour)
	s.awake = s.now
	s.expect(s.look(), Running, "canary-1: it has not reported since")
	assert.Equal(t, s.v1, s.served().Live)
	s.run(s.canary)
	assert.Equal(t, s.v2, s.served().Live)
}

func TestNoStepPassesWithAllItsHostsExcused(t *testing.T) {
	s := newSite(t)
	s.start(twoSteps + "wait_for = 'web1'")
	_, err := s.director().Resume(t.Context(), "ann", []string{"canary-1"})
	require.ErrorContains(t, err, "no host left to vouch")
	s.resume("web1")
	s.run(s.canary)
	s.pass(time.Hour)
	s.expect(s.run(s.canary), Halted, "step 2 (any) has no host left")
	assert.Equal(t, s.v1, s.served().Live)
}

func TestTimeWithoutTheRevisionIsNotWatched(t *testing.T) {
	for name, edit := range map[string]func(*runlog.Record){
		"paused":  func(r *runlog.Record) { r.Dry, r.Paused = true, true },
		"dry":     func(r *runlog.Record) { r.Dry = true },
		"altered": func(r *runlog.Record) { r.Revision.Modified = true },
		"its own": func(r *runlog.Record) { r.Revision.Commit = "" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.start(twoSteps)
			for range triesBeforeBlame {
				s.run(s.canary)
			}
			s.run(s.canary, edit)
			s.pass(time.Hour)
			s.expect(s.run(s.canary), Running, "watched for 0s")
			s.pass(4 * time.Hour)
			s.expect(s.run(s.canary, edit), Halted, "after 4h")
		})
	}
}

func TestAClockThatIsSetBackHidesNoAnomaly(t *testing.T) {
	s := newSite(t)
	s.start(twoSteps)
	s.run(s.canary)
	s.canary.skew, s.canary.level = s.canary.skew-10*time.Minute, feed.Anomalous
	s.pass(time.Minute)
	s.canary.level = feed.Normal
	s.pass(time.Hour)
	s.expect(s.run(s.canary), Halted, "clock was set back")
}

func TestOnlyANewBreachOfAFixedLimitSendsItBack(t *testing.T) {
	s := newSite(t)
	s.canary.breach = feed.High
	s.pass(time.Minute)
	s.start(twoSteps)
	s.run(s.canary)
	s.pass(10 * time.Minute)
	s.expect(s.run(s.canary), Running, "of 30m")
	for _, s.canary.breach = range []string{"", feed.High, ""} {
		s.pass(time.Minute)
	}
	s.expect(s.run(s.canary), RolledBack, "canary-1: procs_high_limit, 12m after")
}
