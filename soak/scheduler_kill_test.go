//go:build soak && linux

package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/soaktest"
	"homeostat/internal/testutil/testenv"
)

// blockingPolicy imitates a firewall with a file for each address.
const blockingPolicy = `control:
  actionsequence = ( shellcommands )
  MaxCountermeasures = ( 1000 )
  blocks = ( /run/site/web/blocks )
shellcommands:
  gauge_high_anomalous::
    "/usr/bin/touch $(blocks)/$(culprit_address_gauge)" undo="/bin/rm -f $(blocks)/$(culprit_address_gauge)" undoafter=1s
`

// blocked lists the addresses that the firewall has.
func blocked() (addresses []string) {
	files, _ := os.ReadDir(web + "/blocks")
	for _, file := range files {
		addresses = append(addresses, file.Name())
	}
	return addresses
}

// inForce lists those that the agent is still to let in.
func (s *site) inForce() (addresses []string) {
	var status struct {
		InForce []struct{ Culprit string } `json:"in_force"`
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.must(web, "pause", "--json")), &status))
	for _, c := range status.InForce {
		addresses = append(addresses, c.Culprit)
	}
	return addresses
}

// startScheduler gives it a process group, which its runs share.
func (s *site) startScheduler() *exec.Cmd {
	scheduler := s.command(web, "schedule", "-q", "-f", "blocking.cf")
	scheduler.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(s.t, scheduler.Start())
	return scheduler
}

func TestSoakSchedulerKills(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	s, random := newSite(t), soaktest.Random()
	s.write(web+"/blocking.cf", blockingPolicy)
	require.NoError(t, os.Mkdir(web+"/blocks", 0o755))
	s.publishAnomaly()
	kills, whileInForce, whileUndoing := max(2, *soaktest.Kills*2/5), 0, 0
	var toBlock time.Duration
	for round := range kills {
		address := fmt.Sprintf("3fff::%x", round+1)
		s.publishSuspect(address)
		began, scheduler := time.Now(), s.startScheduler()
		if round%4 == 0 { // This kill comes just after the block, and sets the pace for the next.
			for !slices.Contains(blocked(), address) {
				require.Less(t, time.Since(began), time.Minute, "%s is not blocked", address)
				time.Sleep(time.Millisecond)
			}
			toBlock = time.Since(began)
		} else {
			time.Sleep(time.Duration(random.Int64N(int64(toBlock))))
		}
		// One kill in four spares the runs, which then work beside the next scheduler's.
		require.NoError(t, syscall.Kill(scheduler.Process.Pid*[]int{1, -1, -1, -1}[random.IntN(4)], syscall.SIGKILL))
		_ = scheduler.Wait()
		s.must(web, "pause", "--resume-rules") // Thirty addresses in an hour suspend the rule.

		before, known := blocked(), s.inForce()
		for _, address := range blocked() {
			require.True(t, !slices.Contains(before, address) || slices.Contains(known, address), "%s would stay blocked for ever", address)
		}
		whileInForce += min(1, len(before))
		whileUndoing += min(1, strings.Count(contentOf(web+"/state/agent/countermeasures.json"), `"agent":`))
	}
	require.Greater(t, whileInForce, kills/2, "the kills missed their aim")

	// The last scheduler has a policy that knows nothing of blocks.
	s.write(web+"/blocking.cf", "control: actionsequence = ( shellcommands )\n")
	began, scheduler := time.Now(), s.startScheduler()
	defer func() { _ = scheduler.Process.Kill(); _ = scheduler.Wait() }()
	testenv.Eventually(t, "all to be let in", func() bool { return len(blocked()) == 0 && len(s.inForce()) == 0 })
	require.NotContains(t, s.said.String(), "damaged")
	soaktest.NewTable(t, "Kills", "With blocks in force", "With an undo under way", "Seconds until all were let in").
		Row(kills, whileInForce, whileUndoing, fmt.Sprintf("%.1f", time.Since(began).Seconds()))
}
