//go:build e2e && linux

// Package fleet_test is `make e2e-fleet`: a hub and three hosts, each with its daemon, scheduler and
// server, driven only through the built programs.
package fleet_test

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

// topVar names the test's folder to the copy of the test that runs inside the namespaces.
const topVar = "HOMEOSTAT_FLEET_TOP"

func TestFleet(t *testing.T) {
	top := os.Getenv(topVar)
	if top == "" {
		isolate(t)
		return
	}
	require.NoError(t, syscall.Mount("tmpfs", top, "tmpfs", 0, "mode=700,size=512m"))
	s := newSite(t, top)
	// Each scene builds on those before it. The daemons learn during the first few.
	for _, scene := range []struct {
		name string
		play func(*testing.T)
	}{
		{"hosts join", s.join},
		{"they pull the chosen revision", s.pull},
		{"a poke runs their own policy", s.poke},
		{"a remote method is answered", s.remoteMethod},
		{"an unknown key gets nothing", s.unknownKey},
		{"an unadmitted key gets nothing", s.unadmittedKey},
		{"a host cannot report as another", s.reportAsAnother},
		{"a revoked key gets nothing", s.revokedKey},
		{"the hub is killed in mid-transfer", s.killHub},
		{"a host is cut off", s.cutOff},
		{"a good rollout reaches all", s.goodRollout},
		{"a process storm is rolled back", s.stormRollout},
		{"the hub has every run once", s.nothingLost},
	} {
		if !t.Run(scene.name, scene.play) {
			return
		}
	}
}

// isolate runs the test again as the first process of new namespaces. However that ends, the kernel
// then removes every process, link and mount, and with the mounts every file.
func isolate(t *testing.T) {
	require.Zero(t, os.Geteuid(), "run this as root: it makes namespaces")
	again := workload.Isolated(t.Context(), os.Args[0], append(os.Args[1:], "-test.v")...)
	again.Env = append(os.Environ(), topVar+"="+t.TempDir(), "PATH="+testenv.BinDir(t, "envd", "envagent")+":"+os.Getenv("PATH"))
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, again.Run())
}

// The hosts share the machine's processors, memory and disks with whatever else it does. Only their
// processes are their own, so only those may be anomalous.
const daemonSettings = `interval = "300ms"
listen = "off"
[observable."*"]
min_change = 1e15
[observable.rootprocs]
min_change = 50
`

func (s *site) join(t *testing.T) {
	s.hub.write(t, "public/notice", "for any trusted key")
	s.hub.write(t, "serve.conf", fmt.Sprintf("control:\n PolicyRepository = ( %s )\nadmit:\n /policy canary web store\n %s *\n",
		s.hub.path("policy"), s.hub.path("public")))
	s.hub.agent(t, "key")
	s.hub.serve(t)
	for _, h := range s.agents {
		h.write(t, "envd.toml", daemonSettings+"\n[observable.new_ports]\noff = true\n") // The test itself opens ports.
		h.start(t, "envd", "envd", "run", "--config", h.path("envd.toml"))
		h.agent(t, s.invitation(t, "--name", h.name)...)
		h.write(t, "serve.conf", "control:\n PokePeers = ( hub )\n PokeClasses = ( urgent )\n")
		h.serve(t)
		assert.Equal(t, h.agent(t, "key"), s.standing(t, h.name).Fingerprint)
	}
	s.web.trust(t, s.store)
	s.store.trust(t, s.web)
}

// invitation makes a token, and returns the arguments with which a host joins by it.
func (s *site) invitation(t *testing.T, options ...string) []string {
	t.Helper()
	made := ask[struct{ Token, Fingerprint string }](t, s.hub, append([]string{"key", "token"}, options...)...)
	return []string{"join", s.hub.address, "--fingerprint", made.Fingerprint, "--token", made.Token}
}

func (h *host) trust(t *testing.T, other *host) {
	t.Helper()
	h.agent(t, "key", "trust", other.name, other.agent(t, "key"), "--address", other.address)
}

func (s *site) pull(t *testing.T) {
	first := s.commit(t, "first", nil)
	s.commit(t, "head", nil)
	s.hub.agent(t, "fleet", "switch", first.tag)
	for _, h := range s.agents {
		h.agent(t, "run")
		h.start(t, "schedule", "envagent", "schedule")
	}
	s.converge(t, first, s.agents...)
}

func (s *site) poke(t *testing.T) {
	assert.Contains(t, s.hub.agentFails(t, "poke", "web", "-D", "urgent,stormy"), "PokeClasses")
	assert.Contains(t, s.web.agentFails(t, "poke", "store", "-D", "urgent"), "PokePeers")
	outcomes := s.hub.agent(t, "poke", "canary", "web", "store", "-D", "urgent")
	for _, h := range s.agents {
		assert.Regexp(t, h.name+`: \d+ kept, [1-9]\d* repaired, \d+ skipped, 0 failed`, outcomes)
		assert.Equal(t, "poked\n", h.read(t, "pokes"), h.name)
	}
}

func (s *site) remoteMethod(t *testing.T) {
	await(t, "the reply to reach web", func() bool { return s.web.read(t, "reserved") != "" })
	s.assertOneReservation(t)
}

func (s *site) assertOneReservation(t *testing.T) {
	t.Helper()
	assert.Equal(t, "small\n", s.store.read(t, "reservations"))
	assert.Equal(t, "small-on-store\n", s.web.read(t, "reserved"))
	assert.NoFileExists(t, s.web.path("reservations"), "the method ran on its client")
}

func (s *site) nothingLost(t *testing.T) {
	for _, h := range s.agents {
		require.NoError(t, h.signal(t, "schedule", "TERM"))
		h.agent(t, "run")
		own := withoutCommands(h.runs(t))
		assert.Equal(t, own, withoutCommands(s.reported(t, h.name)), h.name)
		assert.Zero(t, s.standing(t, h.name).Lost, h.name)
		slices.SortFunc(own, func(a, b run) int { return a.Sequence - b.Sequence })
		for i, r := range own {
			require.Equal(t, i+1, r.Sequence, "%s has a gap in its history", h.name)
			assert.False(t, r.Revision.Modified, "%s ran a mix of revisions: %+v", h.name, r)
			assert.NotEqual(t, "refused", r.Ending, "%s: %+v", h.name, r)
		}
		t.Logf("%s: %d records", h.name, len(own))
		assert.NoError(t, h.signal(t, "serve", "TERM"))
		assert.NoError(t, h.signal(t, "envd", "TERM"))
	}
	s.assertOneReservation(t)
	assert.NoError(t, s.hub.signal(t, "serve", "TERM"))
}
