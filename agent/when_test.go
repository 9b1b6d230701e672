package agent_test

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
)

// afterDaemonDied decides on a simulated clock, a minute before the hour ends. The daemon's last
// feed holds cpu_high_dev2.
func afterDaemonDied(t *testing.T, expression func(hour string) string, wait time.Duration) (decision agent.Decision, messages []string) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Duration(59-time.Now().Minute()) * time.Minute)
		now := time.Now()
		require.NoError(t, feed.Write(dir, feed.Feed{Time: now, IntervalSeconds: 1, Observables: []feed.Observable{
			{Name: "cpu", Classes: []feed.Class{{Name: "cpu_high_dev2", Until: now.Add(2 * time.Minute)}}},
		}}))
		var err error
		decision, err = agent.Gate{
			Expression: expression(timeclass.At(now)[1]), RunDirs: []string{dir}, Wait: wait,
			Notify: func(message string) { messages = append(messages, message) },
		}.Decide()
		require.NoError(t, err)
	})
	return decision, messages
}

func TestWaitKeepsTheStartingHourAndOutlastsADeadDaemon(t *testing.T) {
	decision, messages := afterDaemonDied(t, func(hour string) string { return hour + ".!cpu_high_dev2" }, 2*time.Hour)
	assert.True(t, decision.Holds)
	assert.False(t, decision.Fresh)
	assert.InDelta(t, 120, decision.WaitedSeconds, 1)
	require.Len(t, messages, 2)
	assert.Equal(t, "waiting up to 2h: cpu_high_dev2 is set", messages[0])
	assert.Contains(t, messages[1], "stale")
}

func TestWaitEndsAtTheDeadline(t *testing.T) {
	decision, _ := afterDaemonDied(t, func(string) string { return "!cpu_high_dev1" }, 1050*time.Millisecond)
	assert.False(t, decision.Holds)
	assert.InDelta(t, 1.05, decision.WaitedSeconds, 0.001)
	assert.Equal(t, "cpu_high_dev1 is set", decision.Reason())
}
