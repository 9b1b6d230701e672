package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

func TestIdleCaptureDoesNotDelayTheExit(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	joinTestNetwork(t)
	me, _ := newAccount(t)
	// A loaded machine may slow some exits, but a capture that blocks slows them all.
	testenv.Eventually(t, "an exit within a second of SIGTERM", func() bool {
		stop := me.startDaemon("--interval", "1m")
		me.await("envd_fresh")
		testenv.Eventually(t, "the packet socket", func() bool {
			table, err := os.ReadFile("/proc/thread-self/net/packet") // The main thread may be in the far namespace.
			require.NoError(t, err)
			return strings.Count(string(table), "\n") > 1
		})
		signalled := time.Now()
		stop()
		return time.Since(signalled) < time.Second
	})
}

func TestServiceNamedDNSIsWatchedBesideItsPackets(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	joinTestNetwork(t)
	me, dir := newAccount(t)
	settings := filepath.Join(dir, "envd.toml")
	require.NoError(t, os.WriteFile(settings, []byte("[ports]\ndns = 53\n"), 0o600))
	me.startDaemon("--config", settings)
	awaitSamples(t, statedir.Under(dir).Run, 1, "dns_in", "dns_packets_in", "dns_new_in")
	assert.Contains(t, me.show("incoming.dns"), "Connections to port 53")
	assert.Contains(t, me.show("dns_packets_in"), "DNS packets")
}

func TestUnprivilegedDaemonSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	service := account{t: t, bin: install(t), user: &syscall.Credential{Uid: serviceID, Gid: serviceID}}
	// Each of these limits is always passed, which brings a look at processes.
	watch := func(observable string) (stop func(), report string) {
		const settings = "/run/homeostat/envd.toml"
		require.NoError(t, os.WriteFile(settings, []byte("[observable."+observable+"]\nlimit_above = 1\n"), 0o600))
		require.NoError(t, os.Chown(settings, serviceID, serviceID))
		stop = service.startDaemon("--config", settings)
		service.await("envd_fresh." + observable + "_high_limit")
		testenv.Eventually(t, "a look at processes", func() bool { return service.state(observable).Episode.Processes != nil })
		return stop, service.show(observable)
	}

	stop, report := watch("mem_cached")
	assert.Regexp(t, `Not seen +the disk I/O of \d+ processes; that needs root`, report)
	assert.NotContains(t, report, "hides")
	_, status := service.run("envd", "status")
	assert.Equal(t, 1, strings.Count(status, "AmbientCapabilities=CAP_NET_RAW"), status)
	code, report := service.run("envd", "show", "incoming.icmp")
	assert.Equal(t, 2, code)
	assert.Contains(t, report, "CAP_NET_RAW")
	stop()

	// This /proc is the test's own.
	require.NoError(t, syscall.Mount("", "/proc", "", syscall.MS_REMOUNT, "hidepid=2"))
	_, report = watch("mem_used")
	assert.Regexp(t, `Not seen +other users' processes, which /proc hides`, report)
}
