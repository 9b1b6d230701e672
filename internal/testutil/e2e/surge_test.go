package e2e_test

import (
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

func TestSurgesOfProcessesAndConnectionsCloseTheGate(t *testing.T) {
	t.Parallel()
	// Without root the test shares the host, where 300 processes should still stand out.
	processes := "otherprocs"
	if os.Geteuid() == 0 {
		if processes = "rootprocs"; !isolated(t) {
			return
		}
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	dir := t.TempDir()
	settings := fmt.Sprintf("[ports]\nshop = %d\n", listener.Addr().(*net.TCPAddr).Port)
	require.NoError(t, os.WriteFile(dir+"/envd.toml", []byte(settings), 0o600))
	me := account{t: t, bin: testenv.BinDir(t, "envd", "envagent"), env: []string{statedir.EnvVar + "=" + dir}}
	stop := me.startDaemon("--config", dir+"/envd.toml")
	awaitSamples(t, statedir.Under(dir).Run, 120, processes, "shop_in")

	var load workload.Load
	defer load.Stop()
	for _, surge := range []struct {
		class string
		start func() error
	}{
		{processes + "_high_anomalous", func() error { return load.AddProcesses(300) }},
		{"shop_in_high_anomalous", func() error { return load.AddConnections(listener, 300) }},
	} {
		job := []string{"when", "envd_fresh.!" + surge.class, "--", "echo", "ran"}
		code, output := me.run("envagent", job...)
		require.Zero(t, code, output)
		require.Equal(t, "ran\n", output)

		require.NoError(t, surge.start())
		me.await(surge.class)
		code, output = me.run("envagent", job...)
		assert.Equal(t, 75, code)
		assert.Equal(t, "envagent: skipped echo: "+surge.class+" is set\n", output)
	}
	me.await("shop_out_high_anomalous")
	assert.Subset(t, me.classes(), []string{"any_anomalous", "shop_in_high_anomaly", "shop_in_high_dev1", "shop_in_high_dev3"})
	assert.True(t, me.holds("!(shop_in_normal|shop_in_low_dev1|smtp_in_high_anomalous)"))

	stop()
	assert.True(t, me.holds("envd_stale.shop_in_high_anomalous.!smtp_in_normal"), "only held classes outlive the daemon")
}

func awaitSamples(t *testing.T, runDir string, samples int64, observables ...string) {
	t.Helper()
	for _, name := range observables {
		testenv.Eventually(t, fmt.Sprintf("%d samples of %s", samples, name), func() bool {
			f, _ := feed.Read(runDir) // There is none at first.
			for _, observable := range f.Observables {
				if observable.Name == name {
					return observable.Samples >= samples
				}
			}
			return false
		})
	}
}
