package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/engine/order"
	"homeostat/internal/state/statedir"
)

func TestEachTriggerOfThePolicyStartsOneRun(t *testing.T) {
	now := time.Date(2027, 1, 4, 2, 0, 0, 0, time.UTC)
	s := &Scheduler{Config: Config{Policy: "/site.cf", Dirs: statedir.Under(t.TempDir())}}
	require.NoError(t, s.Dirs.MakeForAgent())
	a := s.newAlarms()
	offers := func(after time.Duration, room bool) (offered bool) {
		a.startDue(now.Add(after), func() bool { offered = true; return room })
		return offered
	}
	set := func(rule, policy string, after time.Duration) {
		require.NoError(t, a.timers.Put(rule, order.Timer{Due: now, Policy: policy, Wake: now.Add(after)}, now))
	}
	assert.False(t, offers(0, true))
	set("mine", a.policy, time.Minute)
	set("another's", "other", 0)
	set("long gone", a.policy, -30*24*time.Hour)
	assert.False(t, offers(time.Minute-time.Second, true))
	assert.True(t, offers(time.Minute, false))
	assert.True(t, offers(2*time.Minute, true), "it stays due while there is no room")
	assert.False(t, offers(3*time.Minute, true), "a timer that was not moved on calls only once")
	set("mine", a.policy, time.Hour+time.Millisecond)
	assert.True(t, offers(2*time.Hour, true))
}
