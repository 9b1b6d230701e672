//go:build soak && linux

package soak

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/soaktest"
	"homeostat/internal/testutil/testenv"
)

// measure returns the CPU time of envagent on the policy in dir, and expects its output to end as given.
func measure(t *testing.T, dir, ending string, args ...string) time.Duration {
	cmd := exec.Command(testenv.Binary(t, "envagent"), append(args, "-f", dir+"/site.cf", "--state-dir", dir+"/state")...)
	out, err := cmd.CombinedOutput()
	tail := string(out[max(0, len(out)-500):])
	require.NoError(t, err, tail)
	require.Contains(t, tail, ending)
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// compare does the same jobs at a size and at ten times that size.
func compare(t *testing.T, size int, jobs []string, do func(dir string, size int) []time.Duration) {
	usual, tenfold := do(soaktest.Tmpfs(t, "nr_inodes=0"), size), do(soaktest.Tmpfs(t, "nr_inodes=0"), 10*size)
	times := soaktest.NewTable(t, "Job", fmt.Sprint("CPU ms for ", size), fmt.Sprint("CPU ms for ", 10*size), "Ratio")
	for i, job := range jobs {
		times.Tenfold(t, job, usual[i], tenfold[i])
	}
}

func TestSoakAgentRules(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	compare(t, 1000, []string{"Check", "First run", "Run with nothing to repair"}, func(dir string, rules int) []time.Duration {
		var policy strings.Builder
		policy.WriteString("control: actionsequence = ( directories copy links editfiles files ) IfElapsed = ( 0 )\n")
		for n := range rules / 5 {
			fmt.Fprintf(&policy, `classes: c%[2]d = ( any )
				directories: c%[2]d:: %[1]s/%[2]d mode=750 id=d%[2]d
				copy: %[1]s/source dest=%[1]s/%[2]d/copy define=copied%[2]d after=d%[2]d
				links: %[1]s/%[2]d/link -> %[1]s/source
				editfiles: { %[1]s/%[2]d/edited AutoCreate AppendIfNoSuchLine "%[2]d" }
				files: %[1]s/%[2]d/edited mode=640 action=fixall
			`, dir, n)
		}
		require.NoError(t, os.WriteFile(dir+"/site.cf", []byte(policy.String()), 0o600))
		require.NoError(t, os.WriteFile(dir+"/source", []byte("text\n"), 0o600))
		return []time.Duration{
			measure(t, dir, "", "check"),
			measure(t, dir, fmt.Sprint("0 kept, ", rules, " repaired"), "run", "-v"),
			measure(t, dir, fmt.Sprint(rules, " kept, 0 repaired"), "run", "-v"),
		}
	})
}

func TestSoakAgentFiles(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	jobs := []string{"`files`, repairing each", "`files`, with nothing to repair", "`tidy`, deleting each"}
	compare(t, 100_000, jobs, func(dir string, files int) []time.Duration {
		for n := range files { // Half are in one folder, and half in folders of a hundred.
			folder := dir + "/tree/flat"
			if n >= files/2 {
				folder = fmt.Sprint(dir, "/tree/", n/100)
			}
			if n%100 == 0 {
				require.NoError(t, os.MkdirAll(folder, 0o755))
			}
			require.NoError(t, syscall.Mknod(fmt.Sprint(folder, "/", n), syscall.S_IFREG|0o600, 0))
		}
		run := func(section, options, ending string) time.Duration {
			policy := fmt.Sprintf("control: actionsequence = ( %[1]s ) IfElapsed = ( 0 )\n%[1]s: %s/tree recurse=inf %s\n", section, dir, options)
			require.NoError(t, os.WriteFile(dir+"/site.cf", []byte(policy), 0o600))
			return measure(t, dir, ending, "run", "-v")
		}
		costs := []time.Duration{
			run("files", "mode=644 action=fixplain", "1 repaired"),
			run("files", "mode=644 action=fixplain", "1 kept"),
			run("tidy", "pattern=* age=0", "1 repaired"),
		}
		left, _ := soaktest.Files(dir + "/tree")
		require.Empty(t, left)
		return costs
	})
}
