//go:build soak && linux

package soak

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/oldstate"
	"homeostat/internal/testutil/soaktest"
)

// TestWriteState makes the folders that the agent's TestOldState tests read.
func TestWriteState(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	// Reports hold the host's name. The programs inherit this thread's.
	runtime.LockOSThread()
	require.NoError(t, syscall.Unshare(syscall.CLONE_NEWUTS))
	require.NoError(t, syscall.Sethostname([]byte("web")))
	newSite(t).gainExperience()
	oldstate.Save(t, oldstate.Web, web+"/state", time.Now())
	oldstate.Save(t, oldstate.Hub, hub+"/state", time.Now())
}
