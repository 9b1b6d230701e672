package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/statedir"
	"homeostat/internal/testenv"
)

func unitText(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("envd.service")
	require.NoError(t, err)
	return string(text)
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	analyze := testenv.NeedProgram(t, "systemd-analyze")
	verify := func(unit string) (string, error) {
		path := filepath.Join(t.TempDir(), "envd.service")
		require.NoError(t, os.WriteFile(path, []byte(unit), 0o644))
		output, err := exec.Command(analyze, "verify", "--recursive-errors=yes", path).CombinedOutput()
		return string(output), err
	}
	// systemd checks that the program exists, and envd need not be installed here.
	unit := strings.ReplaceAll(unitText(t), "/usr/bin/envd", analyze)
	output, err := verify(unit)
	require.NoError(t, err, output)
	_, err = verify(strings.Replace(unit, "WatchdogSec", "WatchdogSecs", 1))
	require.Error(t, err, "a misspelt key should not pass")
}

func TestHardeningHidesNothingThatIsMeasured(t *testing.T) {
	// Each of these gives the service its own view of mounts, processes, users or the network.
	assert.NotRegexp(t, `(?m)^(Protect(System|Home|Proc|Kernel\w+|ControlGroups)|Private\w+|ProcSubset|DynamicUser|`+
		`MountAPIVFS|TemporaryFileSystem|Root(Directory|Image)|(ReadOnly|ReadWrite|Inaccessible|Bind\w*)Paths)=`, unitText(t))
}

func TestSysusersMakesTheUnitsUser(t *testing.T) {
	testenv.NeedRoot(t)
	sysusers := testenv.NeedProgram(t, "systemd-sysusers")
	root := t.TempDir()
	require.NoError(t, os.Mkdir(root+"/etc", 0o755))
	conf, err := filepath.Abs("homeostat.sysusers")
	require.NoError(t, err)
	output, err := exec.Command(sysusers, "--root", root, conf).CombinedOutput()
	require.NoError(t, err, "%s", output)
	passwd, err := os.ReadFile(root + "/etc/passwd")
	require.NoError(t, err)
	assert.Regexp(t, "(?m)^"+statedir.ServiceUser+":", string(passwd))
	assert.Contains(t, unitText(t), "\nUser="+statedir.ServiceUser+"\n")
}
