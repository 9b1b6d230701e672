//go:build e2e && linux

package fleet_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fetch returns the arguments with which the outsider copies one of the hub's folders to "fetched".
func (s *site) fetch(t *testing.T, folder string) []string {
	t.Helper()
	require.NoError(t, os.RemoveAll(s.outsider.path("fetched")))
	s.outsider.write(t, "fetch.cf", fmt.Sprintf("control:\n actionsequence = ( copy )\ncopy:\n %s dest=%s server=hub recurse=inf\n",
		folder, s.outsider.path("fetched")))
	return []string{"run", "-K", "-f", s.outsider.path("fetch.cf")}
}

func (s *site) assertRefused(t *testing.T, folder, reason string) {
	t.Helper()
	assert.Regexp(t, "hub answers: .*"+reason, s.outsider.agentFails(t, s.fetch(t, folder)...))
	assert.NoDirExists(t, s.outsider.path("fetched"))
}

func (s *site) unknownKey(t *testing.T) {
	s.outsider.agent(t, "key")
	s.outsider.trust(t, s.hub)
	s.outsider.trust(t, s.web)
	s.assertRefused(t, "/policy", "trust")
	s.assertRefused(t, s.hub.path("public"), "trust")
	assert.Regexp(t, "web answers: .*trust", s.outsider.agentFails(t, "poke", "web", "-D", "urgent"))
	assert.Equal(t, "poked\n", s.web.read(t, "pokes"))

	cancelled := s.invitation(t)
	s.hub.agent(t, "key", "token", "--cancel")
	assert.Regexp(t, "hub answers: .*token", s.outsider.agentFails(t, cancelled...))
	assert.Len(t, s.standings(t), len(s.agents))
}

func (s *site) unadmittedKey(t *testing.T) {
	invitation := s.invitation(t)
	assert.Regexp(t, "hub answers: .*web", s.outsider.agentFails(t, append(invitation, "--name", "web")...))
	s.outsider.agent(t, invitation...)
	s.assertRefused(t, "/policy", "not shared")
	s.assertRefused(t, s.hub.path("policy"), "not shared")

	s.outsider.agent(t, s.fetch(t, s.hub.path("public"))...)
	assert.Equal(t, s.hub.read(t, "public/notice"), s.outsider.read(t, "fetched/notice"), "what is admitted does arrive")
}

// The outsider takes web's host name, as a clone of its machine would.
func (s *site) reportAsAnother(t *testing.T) {
	must(t, s.outsider.command("sh", "-c", "echo web >/proc/sys/kernel/hostname"))
	s.outsider.agent(t, append(s.fetch(t, s.hub.path("public")), "-D", "cloned")...)
	cloned := func(r run) bool { return slices.Contains(r.Defined, "cloned") }
	assert.True(t, slices.ContainsFunc(s.reported(t, "outsider"), cloned), "the run is filed under the key that sent it")
	assert.False(t, slices.ContainsFunc(s.reported(t, "web"), cloned))
	assert.Equal(t, s.web.agent(t, "key"), s.standing(t, "web").Fingerprint)
}

func (s *site) revokedKey(t *testing.T) {
	reports := "state/agent/reports/" + s.outsider.agent(t, "key") + ".jsonl"
	before := s.hub.read(t, reports)
	require.NotEmpty(t, before)

	s.hub.agent(t, "key", "revoke", "outsider")
	s.assertRefused(t, s.hub.path("public"), "revoked")
	assert.Equal(t, before, s.hub.read(t, reports), "the hub took a report of a revoked key")
	assert.Regexp(t, "hub answers: .*revoked", s.outsider.agentFails(t, s.invitation(t, "--name", "again")...))
	assert.Len(t, s.standings(t), len(s.agents))
}
