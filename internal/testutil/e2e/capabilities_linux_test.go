package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/testutil/testenv"
)

const systemFeed = "/run/homeostat"

// installService returns root, and the service's user with the capabilities that the shipped unit
// grants, less those withheld.
func installService(t *testing.T, withheld ...string) (root, service account) {
	t.Helper()
	unit, err := os.ReadFile("../../../packaging/envd.service")
	require.NoError(t, err)
	granted := regexp.MustCompile(`(?m)^AmbientCapabilities=(.*)`).FindSubmatch(unit)
	require.NotNil(t, granted)
	set := "-all"
	for name := range strings.FieldsSeq(string(granted[1])) {
		if !slices.Contains(withheld, name) {
			set += ",+" + strings.ToLower(strings.TrimPrefix(name, "CAP_"))
		}
	}
	root = account{t: t, bin: install(t)}
	service = root
	service.launcher = []string{
		testenv.NeedProgram(t, "setpriv"), fmt.Sprint("--reuid=", serviceID), fmt.Sprint("--regid=", serviceID), "--clear-groups",
		"--no-new-privs", "--bounding-set=" + set, "--inh-caps=" + set, "--ambient-caps=" + set,
	}
	return root, service
}

// startWith starts the daemon with these settings.
func (a account) startWith(settings string) {
	a.t.Helper()
	const path = "/run/envd.toml"
	require.NoError(a.t, os.WriteFile(path, []byte(settings), 0o600))
	require.NoError(a.t, os.Chown(path, serviceID, serviceID))
	a.startDaemon("--config", path)
}

// lookAtDiskIO has the daemon look at once, by a limit that is always passed.
func lookAtDiskIO(t *testing.T, root, service account) {
	service.startWith("[observable.mem_cached]\nlimit_above = 1\n")
	root.await("envd_fresh.mem_cached_high_limit")
	testenv.Eventually(t, "a look at processes", func() bool { return root.state("mem_cached").Episode.Processes != nil })
}

func TestServiceSeesOtherUsersDiskWritesEvenWithHidepid(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	dir := t.TempDir()
	var filesystem unix.Statfs_t
	require.NoError(t, unix.Statfs(dir, &filesystem))
	if _, err := os.Stat("/proc/self/io"); err != nil || filesystem.Type == unix.TMPFS_MAGIC {
		testenv.Unavailable(t, "this needs a kernel that accounts for I/O, and a temporary folder on a disk")
	}
	root, service := installService(t)
	require.NoError(t, syscall.Mount("", "/proc", "", syscall.MS_REMOUNT, "hidepid=2")) // This /proc is the test's own.

	// It empties one file and writes to it again, without a pause, so that no look can miss it.
	script := filepath.Join(dir, "scribbler")
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\nwhile echo >\"$0.out\"; do :; done\n"), 0o700))
	writer := exec.Command("/bin/sh", "-c", `exec "$0"`, script)
	require.NoError(t, writer.Start())
	defer func() { _, _ = writer.Process.Kill(), writer.Wait() }()

	lookAtDiskIO(t, root, service)
	report := root.show("mem_cached")
	assert.Contains(t, report, "scribbler")
	assert.NotContains(t, report, "Not seen")
}

func TestDiskIONeedsCapSysPtrace(t *testing.T)     { needsForDiskIO(t, "CAP_SYS_PTRACE") }
func TestDiskIONeedsCapDacReadSearch(t *testing.T) { needsForDiskIO(t, "CAP_DAC_READ_SEARCH") }

func needsForDiskIO(t *testing.T, capability string) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	root, service := installService(t, capability)
	lookAtDiskIO(t, root, service)
	assert.Regexp(t, `Not seen +the disk I/O of \d+ processes.*`+capability, root.show("mem_cached"))
}

func TestServiceReadsAnyFileButItsCommandsInheritNothing(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	_, service := installService(t)
	require.NoError(t, os.WriteFile("/run/private", []byte("7\n"), 0o600))
	service.startWith(`[[measure]]
name = "by_daemon"
file = "/run/private"
[[measure]]
name = "by_command"
command = "cat /run/private || echo 1"
[[measure]]
name = "empty_sets"
command = "grep -cE '^Cap(Inh|Prm|Eff|Amb):.0{16}$' /proc/$$/status"
`)
	want, got := map[string]float64{"by_daemon": 7, "by_command": 1, "empty_sets": 4}, map[string]float64{}
	testenv.Eventually(t, "a value of each", func() bool {
		published, _ := feed.Read(systemFeed) // There is none at first.
		for _, observable := range published.Observables {
			if _, wanted := want[observable.Name]; wanted && observable.Value != nil {
				got[observable.Name] = *observable.Value
			}
		}
		return len(got) == len(want)
	})
	assert.Equal(t, want, got)
}
