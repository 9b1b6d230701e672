package sensors

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
)

func commandIn(processes []series.Process, name string) series.Process {
	if i := slices.IndexFunc(processes, func(p series.Process) bool { return p.Command == name }); i >= 0 {
		return processes[i]
	}
	return series.Process{}
}

func TestWorkIsCountedOnceHoweverItsProcessEnds(t *testing.T) {
	root, now := t.TempDir(), time.Unix(1e9, 0)
	host := newHost(t, Settings{Root: root, Now: func() time.Time { return now }})
	// A sample is ten seconds, so ten ticks are one percent, and ten bytes are one a second.
	set := func(pid, parent int, name string, ticks, childTicks, bytes int) {
		folder := filepath.Join(root, "proc", fmt.Sprint(pid))
		write(t, folder+"/stat", fmt.Sprintf("%d (%s) S %d 1 1 0 -1 0 0 0 0 0 %d 0 %d 0 20 0 1 0 %d 4096 1 0\n", pid, name, parent, ticks, childTicks, len(name)))
		write(t, folder+"/io", fmt.Sprintf("wchar: 999\nread_bytes: 0\nwrite_bytes: %d\n", bytes))
		write(t, folder+"/cgroup", "0::/system.slice/cron.service\n")
	}
	end := func(pid int) { require.NoError(t, os.RemoveAll(filepath.Join(root, "proc", fmt.Sprint(pid)))) }
	next := func() map[string][2]float64 {
		now = now.Add(10 * time.Second)
		used := map[string][2]float64{}
		for _, p := range host.Sample(t.Context()).Processes {
			require.Equal(t, "cron", p.Service)
			if p.CPU+p.IO > 0 {
				used[p.Command] = [2]float64{p.CPU, p.IO}
			}
		}
		return used
	}
	set(1, 0, "cron", 5000, 0, 0)
	set(2, 1, "sh", 0, 0, 0)
	set(3, 2, "dump", 9000, 0, 7000)
	set(4, 1, "gzip", 4000, 0, 0)
	require.Empty(t, next(), "there is no rate yet")

	set(3, 2, "dump", 9500, 0, 8000)
	set(5, 1, "gzip", 100, 0, 0)
	set(4, 1, "gzip", 4200, 0, 0)
	set(2, 1, "sh", 0, 70, 30)
	require.Equal(t, map[string][2]float64{"dump": {50, 100}, "gzip": {30, 0}, "sh": {7, 3}}, next(), "children that were never seen count to their parent")

	end(2)
	end(3)
	set(1, 0, "cron", 5000, 9570+20, 8030+50)
	require.Equal(t, map[string][2]float64{"cron": {2, 5}}, next(), "a grandparent gets only what is new")

	end(4)
	require.Empty(t, next())
	set(1, 0, "cron", 5000, 9590+4200+10, 8080)
	require.Equal(t, map[string][2]float64{"cron": {1, 0}}, next(), "a child was collected just after its parent was read")

	set(5, 1, "another", 30, 0, 0)
	set(1, 0, "cron", 5000, 13800+100, 8080)
	require.Equal(t, map[string][2]float64{"another": {3, 0}}, next(), "a number was used again")
}

func TestShortLivedWorkShowsUnderItsParentWithoutArguments(t *testing.T) {
	shell, err := os.ReadFile(testenv.NeedProgram(t, "sh"))
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "forker")
	require.NoError(t, os.WriteFile(program, shell, 0o700))
	host := newHost(t, Settings{Packets: Packets{Off: true}})
	host.Sample(t.Context())
	cmd := exec.Command(program, "-c", `while :; do /bin/sh -c 'i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done'; done`, "secret")
	start(t, cmd)
	testenv.Eventually(t, "the parent is among the heaviest", func() bool {
		time.Sleep(200 * time.Millisecond)
		processes := host.Sample(t.Context()).Processes
		require.NotContains(t, fmt.Sprint(processes), "secret")
		require.LessOrEqual(t, len(processes), 30)
		p := commandIn(processes, "forker")
		return p.CPU > 3 && p.PID == cmd.Process.Pid && p.Memory > 0 && p.User != ""
	})

	require.NoError(t, host.Reconfigure(Settings{Packets: Packets{Off: true}, Off: []string{"process_record"}}))
	require.Empty(t, host.Sample(t.Context()).Processes)
}
