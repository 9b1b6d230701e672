//go:build e2e && linux

package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const rolloutFile = `[[step]]
revision = %q
hosts = "canary"
watch = %q
observables = ["rootprocs"]

[[step]]
hosts = "any"
watch = "2s"
observables = ["rootprocs"]
`

func (s *site) startRollout(t *testing.T, r revision, watchCanary time.Duration) {
	t.Helper()
	s.hub.write(t, r.tag+".toml", fmt.Sprintf(rolloutFile, r.tag, watchCanary))
	s.hub.agent(t, "fleet", "rollout", "start", s.hub.path(r.tag+".toml"))
}

func (s *site) awaitRollout(t *testing.T) (status rolloutStatus) {
	t.Helper()
	await(t, "the rollout to end", func() bool {
		status = s.rollout(t)
		return status.State != "running"
	})
	return status
}

func (s *site) goodRollout(t *testing.T) {
	for _, h := range s.agents {
		await(t, h.name+"'s daemon to be trained", func() bool { return h.command("envagent", "when", "envd_fresh.!rootprocs_learning").Run() == nil })
		s.hub.agent(t, "poke", h.name) // So the hub hears of it.
	}
	const watch = 5 * time.Second
	good := s.commit(t, "good", nil)
	s.startRollout(t, good, watch)

	await(t, "the canary to get the revision", func() bool { return s.canary.read(t, "motd") == good.tag })
	require.Error(t, s.hub.signal(t, "serve", "KILL"))
	s.hub.serve(t)

	status := s.awaitRollout(t)
	require.Equal(t, "done", status.State, status.Reason)
	s.converge(t, good, s.agents...)
	onCanary, ran := firstRun(s.canary.runs(t), good)
	require.True(t, ran)
	for _, h := range []*host{s.web, s.store} {
		later, _ := firstRun(h.runs(t), good)
		assert.GreaterOrEqual(t, later.Started.Sub(onCanary.Started), watch, "%s did not wait for the canary", h.name)
	}
}

func (s *site) stormRollout(t *testing.T) {
	storm := s.commit(t, "storm", map[string]string{"storm": testdata(t, "storm")})
	// Only the anomaly can end so long a watch.
	s.startRollout(t, storm, time.Hour)
	// The storm breaks after the canary has converged, so that nothing but the watch holds the revision back.
	await(t, "the canary's watch to begin", func() bool {
		status := s.rollout(t)
		require.Equal(t, "running", status.State, status.Reason)
		require.Equal(t, 1, status.Step, "the canary was not watched")
		return len(status.Waiting) == 1 && strings.HasPrefix(status.Waiting[0].Reason, "watched for")
	})
	for _, h := range s.agents {
		h.write(t, "stormed.cue", "")
	}
	status := s.awaitRollout(t)
	require.Equal(t, "rolled_back", status.State, status.Reason)
	assert.Equal(t, 1, status.Step)
	assert.Contains(t, status.Reason, "canary: rootprocs_high_anomalous")

	s.converge(t, s.live, s.agents...)
	assert.DirExists(t, s.canary.path("stormed"))
	assert.Contains(t, s.standing(t, "canary").Anomalies, "rootprocs_high_anomalous")
	for _, h := range []*host{s.web, s.store} {
		_, ran := firstRun(h.runs(t), storm)
		assert.False(t, ran, "%s ran the bad revision", h.name)
		assert.NoDirExists(t, h.path("stormed"))
		assert.Empty(t, s.standing(t, h.name).Anomalies, h.name)
	}

	await(t, "the hub to see the canary back", func() bool {
		status = s.rollout(t)
		return len(status.Returning) == 0
	})
	lists := func(changes []change, object string) bool {
		return slices.ContainsFunc(changes, func(c change) bool { return c.Host == "canary" && strings.HasPrefix(c.Object, s.canary.path(object)) })
	}
	assert.True(t, lists(status.NotUndone, "inputs/storm"), "the storm is not among %+v", status.NotUndone)
	assert.True(t, lists(status.Revisited, "motd"), "motd is not among %+v", status.Revisited)
	t.Log(s.hub.agent(t, "fleet", "rollout"))
}
