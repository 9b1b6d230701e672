package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

func TestABackupIsHeldBackByASpikeAndMadeAfterIt(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	dir := t.TempDir()
	me := account{t: t, bin: testenv.BinDir(t, "envd", "envagent"), env: []string{statedir.EnvVar + "=" + dir + "/state"}}
	example, err := os.ReadFile("../../../examples/backup-when-quiet.cf")
	require.NoError(t, err)
	// The machine is shared with other tests, so only this namespace's processes stand for its trouble.
	policy := strings.NewReplacer("/srv/www", dir+"/site", "/var/backups/www", dir+"/backup", "host_anomalous", "rootprocs_high_anomalous").
		Replace(string(example) + "ShowState(procs) ifelapsed=240\n")
	require.Equal(t, 2, strings.Count(policy, dir))
	require.NoError(t, os.Chmod(dir, 0o700))
	require.NoError(t, os.WriteFile(dir+"/policy.cf", []byte(policy), 0o600))
	require.NoError(t, os.Mkdir(dir+"/site", 0o755))
	require.NoError(t, os.WriteFile(dir+"/site/index.html", []byte("open"), 0o644))
	run := func() string {
		// The locks stay on.
		code, output := me.run("envagent", "run", "-f", dir+"/policy.cf", "-D", "night")
		require.Zero(t, code, output)
		return output
	}

	var usual, spike workload.Load
	defer usual.Stop()
	defer spike.Stop()
	require.NoError(t, usual.AddProcesses(100))
	me.startDaemon()
	awaitSamples(t, statedir.Under(dir+"/state").Run, 125, "rootprocs")

	require.NoError(t, spike.AddProcesses(300))
	me.await("rootprocs_high_anomalous")
	report := run()
	assert.NoDirExists(t, dir+"/backup")
	assert.Contains(t, report, "is held back")
	assert.Contains(t, report, "Episode rootprocs_high_anomalous")
	assert.Regexp(t, `sleep .*started by e2e.test`, report)
	t.Log(report)
	assert.Empty(t, run(), "the alerts are not repeated")
	assert.NoDirExists(t, dir+"/backup")

	// The class would be held for 15 minutes. A fall below the usual level clears it at once.
	spike.Stop()
	usual.Stop()
	me.await("envd_fresh.!rootprocs_high_anomalous")
	assert.Empty(t, run())
	backup, err := os.ReadFile(dir + "/backup/index.html")
	require.NoError(t, err)
	assert.Equal(t, "open", string(backup))
}
