package mail_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/mail"
	"homeostat/internal/testutil/testenv"
)

func TestSendmailInheritsNoAmbientCapabilities(t *testing.T) {
	testenv.NeedRoot(t)
	runtime.LockOSThread() // Never unlocked, so the thread and its capabilities end with the test.
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	require.NoError(t, unix.Capget(&header, &sets[0]))
	sets[0].Inheritable |= 1 << unix.CAP_NET_RAW
	if err := unix.Capset(&header, &sets[0]); err != nil {
		testenv.Unavailable(t, "root is confined here: %v", err)
	}
	require.NoError(t, unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_NET_RAW, 0, 0))
	program := filepath.Join(t.TempDir(), "sendmail")
	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\ngrep -q '^CapAmb:.0*$' /proc/self/status\n"), 0o700))
	require.EqualError(t, exec.Command(program).Run(), "exit status 1")
	_, err := mail.Send(t.Context(), mail.Settings{Sendmail: program}, hello("ops@example.org"))
	require.NoError(t, err)
}
