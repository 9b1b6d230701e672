package breaker

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

var (
	noon    = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	restart = Request{Key: "restart", Name: "restart web", Causes: []string{"cpu_high_dev2"}}
)

func set(classes ...string) Holds {
	return func(class string) bool { return slices.Contains(classes, class) }
}

func allBut(lasting ...string) Ended {
	return func(cause string) bool { return !slices.Contains(lasting, cause) }
}

func admit(t *testing.T, l Breaker, r Request, minute int) Decision {
	t.Helper()
	d, err := l.Admit(r, noon.Add(time.Duration(minute)*time.Minute))
	require.NoError(t, err)
	return d
}

func TestCauses(t *testing.T) {
	named := []string{"CPU_High_dev2", "mem_low_limit", "www_in_normal", "any_anomalous", "any_limit", "envd_fresh", "entropy_www_in_low", "cpu_learning"}
	assert.Empty(t, Causes(named, set("www_in_normal", "envd_fresh", "entropy_www_in_low", "cpu_learning")))
	assert.Equal(t, []string{"any_limit"}, Causes(named, set("any_limit", "www_in_normal")))
	assert.Equal(t, []string{"!www_in_normal", "any_anomalous", "cpu_high_dev2"}, Causes(named, set("cpu_high_dev2", "any_anomalous")))
}

func TestOncePerIncident(t *testing.T) {
	l := Breaker{Dirs: statedir.Under(t.TempDir())}
	assert.True(t, admit(t, l, restart, 0).Allowed)
	require.NoError(t, l.Observe(allBut(), noon.Add(-time.Second)), "a slow agent looked before the incident began")
	require.NoError(t, l.Observe(allBut("cpu_high_dev2"), noon.Add(5*time.Hour)))
	assert.Equal(t, Decision{Reason: "already ran for this incident of cpu_high_dev2"}, admit(t, l, restart, 300))
	assert.True(t, admit(t, l, Request{Key: "other", Causes: restart.Causes}, 300).Allowed)
	assert.True(t, admit(t, l, Request{Key: restart.Key}, 300).Allowed, "without a cause it is no countermeasure")
	require.NoError(t, l.Observe(allBut(), noon.Add(5*time.Hour)))
	assert.True(t, admit(t, l, restart, 301).Allowed)
}

func TestThirdRunInAnHourSuspendsUntilResumed(t *testing.T) {
	l := Breaker{Dirs: statedir.Under(t.TempDir())}
	for _, minute := range []int{0, 40, 80} {
		assert.Equal(t, Decision{Allowed: true}, admit(t, l, restart, minute))
		require.NoError(t, l.Observe(allBut(), noon.Add(time.Duration(minute)*time.Minute)))
	}
	third := admit(t, l, restart, 90)
	assert.True(t, third.Allowed)
	assert.Contains(t, third.Warning, "restart web is suspended")
	require.NoError(t, l.Observe(allBut(), noon.AddDate(0, 0, 1)))
	assert.Equal(t, Decision{Reason: "suspended", Suspended: true, Warning: third.Warning}, admit(t, l, restart, 2000))

	resumed, err := l.Resume()
	require.NoError(t, err)
	require.Len(t, resumed, 1)
	assert.Equal(t, "restart web", resumed[0].Name)
	assert.Equal(t, Decision{Allowed: true}, admit(t, l, restart, 2000))
}

func TestThreeAttackersDoNotDisarmARuleButRespawningProcessesDo(t *testing.T) {
	for address, want := range map[bool]int{true: AddressLimit, false: Limit} {
		var e Entry
		allowed := 0
		for i := range 2 * AddressLimit {
			r := restart
			r.Culprit, r.Address = fmt.Sprint(i), address
			for range 2 {
				var d Decision
				if e, d = e.admit(r, noon); d.Allowed {
					allowed++
				}
			}
		}
		assert.Equal(t, want, allowed)
	}
}

func TestNoHistoryPassesTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, now := entries{}, noon
		var runs []time.Time
		for range 40 {
			now = now.Add(time.Duration(rapid.IntRange(0, 50).Draw(t, "minutes")) * time.Minute)
			if rapid.Bool().Draw(t, "ends") {
				all.observe(allBut(), now)
			}
			r := restart
			r.Repeat = rapid.Bool().Draw(t, "repeat")
			var d Decision
			all["rule"], d = all["rule"].admit(r, now)
			tooMany := len(runs) >= Limit && runs[len(runs)-1].Sub(runs[len(runs)-Limit]) < Window
			require.Equal(t, tooMany, d.Suspended)
			if d.Allowed {
				runs = append(runs, now)
			}
			require.True(t, tooMany != d.Allowed || !r.Repeat && !d.Allowed)
		}
	})
}

func TestAgentsAtOnceAdmitOne(t *testing.T) {
	l := Breaker{Dirs: statedir.Under(t.TempDir())}
	var allowed atomic.Int32
	var agents sync.WaitGroup
	for range 8 {
		agents.Go(func() {
			if d, err := l.Admit(restart, noon); assert.NoError(t, err) && d.Allowed {
				allowed.Add(1)
			}
		})
	}
	agents.Wait()
	assert.EqualValues(t, 1, allowed.Load())
}

func TestDryRunRecordsNothing(t *testing.T) {
	l := Breaker{Dirs: statedir.Under(t.TempDir())}
	dry := Breaker{Dirs: l.Dirs, DryRun: true}
	assert.True(t, admit(t, dry, restart, 0).Allowed)
	assert.NoDirExists(t, l.Dirs.Agent)
	assert.True(t, admit(t, l, restart, 0).Allowed)
	require.NoError(t, dry.Observe(allBut(), noon))
	assert.False(t, admit(t, dry, restart, 1).Allowed)
}

func TestDamagedLedgerIsReplacedAndNewerOneKept(t *testing.T) {
	l := Breaker{Dirs: statedir.Under(t.TempDir())}
	admit(t, l, restart, 0)
	require.NoError(t, os.WriteFile(l.file().Path(), []byte(`{"version":1,"con`), 0o600))
	require.ErrorIs(t, l.Observe(allBut(), noon), statefile.ErrDamaged)
	assert.Equal(t, Decision{Allowed: true}, admit(t, l, restart, 1))

	require.NoError(t, os.WriteFile(l.file().Path(), []byte(`{"version":2}`), 0o600))
	d, err := l.Admit(restart, noon)
	require.ErrorIs(t, err, statefile.ErrNewer)
	assert.False(t, d.Allowed)
}
