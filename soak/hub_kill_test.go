//go:build soak && linux

package soak

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/soaktest"
)

// The server is killed while the host fetches and reports, and so is the command that switches revisions.
func TestSoakHubKills(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	s, stop := newBusySite(t)
	stop()
	random := soaktest.Random()
	server, switcher := pace{random, 200 * time.Millisecond}, pace{random, 50 * time.Millisecond}
	var inFetch, inReport, switches int
	live := "v1"
	for round := range *soaktest.Kills {
		wanted := map[string]string{"v1": "v2", "v2": "v1"}[live]
		change := s.command(hub, "fleet", "switch", wanted)
		change.Stderr = &s.said
		if switcher.kill(t, change) {
			switches++
		}

		stop := s.serve()
		require.Contains(t, contentOf(siteRoot+"/log"), "serving on ")
		s.write(web+"/source", fmt.Sprint(round))
		var out strings.Builder
		run := s.command(web, "run")
		run.Stdout, run.Stderr = &out, &out
		require.NoError(t, run.Start())
		server.wait()
		require.NoError(t, s.server.Process.Kill())
		stop()
		_ = run.Wait() // It fails if the fetch did.
		s.said.WriteString(out.String())
		require.Equal(t, fmt.Sprint(round), contentOf(web+"/running"), "the host runs the policy that it has\n%s", &out)

		live = contentOf(web + "/inputs/a")
		waits := strings.Contains(out.String(), "waits for the next run")
		server.note(waits)
		fetched := run.ProcessState.Success()
		if !fetched {
			inFetch++
		} else if waits {
			inReport++
		}
		if fetched && change.ProcessState.Success() {
			require.Equal(t, wanted, live, "a switch that was confirmed stands")
		}
		s.requireSound()
	}
	defer s.serve()()
	s.must(hub, "fleet", "switch", "v2")
	s.converge("end")
	require.Equal(t, "v2", contentOf(web+"/inputs/a"))
	records := s.requireTidy()
	require.Len(t, records, *soaktest.Kills+2)
	soaktest.NewTable(t, "Kills of the server", "Before the policy was fetched", "Then, before the report was confirmed", "Kills of `fleet switch`", "Records").
		Row(*soaktest.Kills, inFetch, inReport, switches, len(records))
}
