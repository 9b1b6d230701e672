//go:build soak && linux

package soak

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/soaktest"
)

const noSpace = "no space left on device"

func TestSoakAgentFullDisk(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	for lack, fileSize := range map[string]int{"no bytes": 1 << 20, "no inodes": 0} {
		t.Run("the host has "+lack, func(t *testing.T) { fillHost(t, fileSize) })
		t.Run("the hub has "+lack, func(t *testing.T) { fillHub(t, fileSize) })
	}
}

// fillHost works on the full disk, and then expects all that the host knew before.
func fillHost(t *testing.T, fileSize int) {
	s := newSite(t)
	s.gainExperience()
	s.must(web, "pause", "--resume")
	restore := s.snapshot()
	whole := s.recall()
	restore()
	before := s.records(web)

	stop := s.serve()
	s.write(web+"/source", "three")
	s.write(web+"/cure.cf", `control: actionsequence = ( shellcommands ) shellcommands: "/bin/echo the cure ran"`)
	free := soaktest.Fill(t, web, fileSize)
	for range 3 {
		out, ok := s.try(web, "run")
		require.False(t, ok)
		require.Regexp(t, `failed: .*copy.*`+noSpace, out)
		require.Equal(t, "two", contentOf(web+"/copy"))
		require.Contains(t, s.must(web, "run", "-K", "-f", "cure.cf"), "the cure ran")
		out, _ = s.try(web, "schedule", "--once", "-q", "-f", "scheduled.cf")
		require.Contains(t, out, noSpace)
		require.Contains(t, out, "the scheduled policy ran\n")
		soaktest.Fill(t, web, fileSize) // Whatever the agent let go is taken too.
	}
	require.Contains(t, s.must(web, "run", "-f", "cure.cf"), "the cure ran")
	free()
	stop()

	left := s.recall()
	for _, grown := range []string{"records", "reports"} {
		left[grown] = whole[grown]
	}
	require.Equal(t, whole, left)
	require.Equal(t, "three", contentOf(web+"/copy"))
	after := s.records(web)
	for _, r := range before {
		if r.Sequence > 0 {
			require.Equal(t, r, after[r.Sequence-1])
		} else {
			require.True(t, slices.ContainsFunc(after, func(a record) bool { return a.Ending == "killed" }), "the killed run is lost")
		}
	}
	require.NotContains(t, s.said.String(), "damaged")
}

func fillHub(t *testing.T, fileSize int) {
	s, stop := newBusySite(t)
	stop()
	free := soaktest.Fill(t, hub, fileSize)
	defer s.serve()()
	require.Contains(t, contentOf(siteRoot+"/log"), "serving on ")
	soaktest.Fill(t, hub, fileSize)

	out, ok := s.try(hub, "fleet", "switch", "v2")
	require.False(t, ok)
	require.Contains(t, out, noSpace)
	for _, content := range []string{"one", "two", "three"} {
		s.write(web+"/inputs/a", "altered")
		s.converge(content)
		require.Equal(t, "v1", contentOf(web+"/inputs/a"), "the policy is served")
	}
	require.Contains(t, s.said.String(), "waits for the next run")
	require.Contains(t, contentOf(siteRoot+"/log"), noSpace)
	s.must(hub, "fleet", "history", "web")

	free()
	s.must(hub, "fleet", "switch", "v2")
	s.converge("four")
	require.Equal(t, "v2", contentOf(web+"/inputs/a"))
	require.Len(t, s.requireTidy(), 5)
	s.requireSound()
}
