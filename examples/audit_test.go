package examples_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func auditBeforeEnforcing(t *testing.T, h host) {
	history := func() string {
		output, err := exec.CommandContext(t.Context(), h.envagent, "history", "--state-dir", h.dir+"/state").CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	h.write("etc/motd", "Hello.\n", 0)
	h.write("etc/cron.d/backup", "", 0)
	h.run()
	require.NoError(t, os.Chmod(h.dir+"/etc/cron.d/backup", 0o666))
	h.run()
	assert.Regexp(t, `Still wrong\n.*/etc/cron.d/backup: .*\n.*last right`, history())

	h.run("-D", "enforce")
	assert.Regexp(t, `(?s)mode 0666 to 0644.*wrong for \d.*\+This host is managed.*Was wrong`, history())
	assert.NotContains(t, history(), "Still wrong")
}
