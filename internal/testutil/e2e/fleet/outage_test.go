//go:build e2e && linux

package fleet_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bulkBytes takes half a minute through a slowed link, and is more than a socket holds for a
// killed process.
const bulkBytes = 8 << 20

func (s *site) killHub(t *testing.T) {
	bulk := make([]byte, bulkBytes)
	_, _ = rand.Read(bulk) // It never fails.
	// "added" comes first, so the fetch has already changed something when it is cut.
	large := s.commit(t, "large", map[string]string{"added": "small", "bulk": string(bulk)})
	before := map[*host]int{}
	for _, h := range s.agents {
		must(t, exec.Command("tc", "qdisc", "add", "dev", h.cable(), "root", "tbf", "rate", "2mbit", "burst", "16k", "latency", "200ms"))
		before[h] = h.receivedBytes(t)
	}
	s.hub.agent(t, "fleet", "switch", large.tag)
	for _, h := range s.agents {
		await(t, h.name+" to be in mid-transfer", func() bool { return h.receivedBytes(t)-before[h] > 256<<10 })
	}
	killed := time.Now()
	require.Error(t, s.hub.signal(t, "serve", "KILL"))

	for _, h := range s.agents {
		h.requirePolicy(t, s.live)
		must(t, exec.Command("tc", "qdisc", "del", "dev", h.cable(), "root"))
		await(t, h.name+" to record its cut fetch", func() bool {
			return slices.ContainsFunc(h.runs(t), func(r run) bool { return r.Counts.Failed > 0 && r.Started.Before(killed) })
		})
		h.requirePolicy(t, s.live)
		h.write(t, "motd", "drifted")
	}
	for _, h := range s.agents {
		await(t, h.name+" to repair without a hub", func() bool { return h.read(t, "motd") == s.live.tag })
		h.requirePolicy(t, s.live)
		assert.NoFileExists(t, h.path(".inputs.new/bulk"))
	}
	s.hub.serve(t)
	s.converge(t, large, s.agents...)
}

func (h *host) receivedBytes(t *testing.T) (count int) {
	t.Helper()
	table, err := os.ReadFile("/proc/" + h.init + "/net/dev")
	require.NoError(t, err)
	_, row, _ := strings.Cut(string(table), "eth0:")
	_, err = fmt.Sscan(row, &count)
	require.NoError(t, err)
	return count
}

func (s *site) cutOff(t *testing.T) {
	// Its link stays up, and its packets vanish.
	must(t, exec.Command("ip", "link", "set", "dev", s.web.cable(), "nomaster"))
	cut, old := time.Now(), s.live
	missed := s.commit(t, "missed", nil)
	s.hub.agent(t, "fleet", "switch", missed.tag)
	s.web.write(t, "motd", "drifted")

	s.converge(t, missed, s.canary, s.store)
	assert.Contains(t, s.standing(t, "web").Conditions, "behind")
	repair := func(r run) bool {
		ended := r.Ending == "finished" && r.Revision.Commit == old.commit
		return ended && slices.ContainsFunc(r.Repairs, func(c change) bool { return c.Object == s.web.path("motd") && c.Time.After(cut) })
	}
	await(t, "web to repair on its own", func() bool { return slices.ContainsFunc(s.web.runs(t), repair) })
	assert.Equal(t, old.tag, s.web.read(t, "motd"))
	s.web.requirePolicy(t, old)
	assert.False(t, slices.ContainsFunc(s.reported(t, "web"), repair), "web is not cut off")

	must(t, exec.Command("ip", "link", "set", "dev", s.web.cable(), "master", bridge))
	s.converge(t, missed, s.web)
	assert.True(t, slices.ContainsFunc(s.reported(t, "web"), repair), "the queued record did not arrive")
}
