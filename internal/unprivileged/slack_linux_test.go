package unprivileged

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestACommandHasTheUsualTimerSlack(t *testing.T) {
	runtime.LockOSThread() // The thread ends with the test.
	require.NoError(t, unix.Prctl(unix.PR_SET_TIMERSLACK, 2e6, 0, 0, 0))
	var output strings.Builder
	cmd := exec.Command("cat", "/proc/self/timerslack_ns")
	cmd.Stdout = &output
	require.NoError(t, Start(cmd))
	require.NoError(t, cmd.Wait())
	require.Equal(t, "50000\n", output.String())
	own, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	require.NoError(t, err)
	require.Equal(t, int(2e6), own)
}
