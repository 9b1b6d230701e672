package rollout

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/exchange/feed"
)

// The oracle has every sample, and the rollout only the reports.
func TestTheCanaryIsJudgedByAllItsSamples(t *testing.T) {
	const watch = 6 * time.Minute
	rapid.Check(t, func(t *rapid.T) {
		c := newCrowd("old")
		canary := c.members[0]
		step := Step{Commit: "new", Hosts: "canary", WaitFor: everyHost, Watch: watch, Observables: []string{"procs"}, Timeout: time.Hour, OnFailure: goBack}
		old := revision.Selection{Live: "old"}
		r := &Rollout{Steps: []Step{step}, State: Running, Since: c.now, Before: old, Want: old}
		look := func() {
			hosts, silentAfter, _ := c.Hosts()
			r.advance(moment{now: c.now, awake: monday, hosts: hosts, silentAfter: silentAfter, fleet: c})
			stored, err := json.Marshal(r)
			require.NoError(t, err)
			r = new(Rollout)
			require.NoError(t, json.Unmarshal(stored, r))
		}
		look()
		c.report(canary, "new")

		var samples []string
		levels := rapid.SampledFrom([]string{feed.Normal, feed.Dev3, "", feed.Learning, feed.Anomalous})
		for r.Active() && len(samples) < 40 {
			canary.level = levels.Draw(t, "level")
			for range rapid.IntRange(1, 5).Draw(t, "minutes") {
				c.pass(time.Minute)
				samples = append(samples, canary.level)
			}
			if !rapid.Bool().Draw(t, "reports") {
				continue
			}
			c.report(canary, "new")
			look()

			gap, longestGap := 0, 0
			for _, level := range samples {
				if level == "" || level == feed.Learning {
					gap++
				} else {
					longestGap, gap = max(longestGap, gap), 0
				}
			}
			require.Equal(t, slices.Contains(samples, feed.Anomalous), r.State == RolledBack)
			require.Equal(t, r.State == RolledBack, r.Want.Same(old))
			if r.State == Done {
				require.Less(t, longestGap, 3)
				require.GreaterOrEqual(t, time.Duration(len(samples)-gap)*time.Minute, watch)
			}
			if longestGap+gap == 0 && r.State != RolledBack && time.Duration(len(samples))*time.Minute > watch {
				require.Equal(t, Done, r.State)
			}
		}
	})
}
