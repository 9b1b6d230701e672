package main

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// runAmongMounts runs a script in the tree, with mounts of its own. "$@" runs the policy.
func (s site) runAmongMounts(mounts, script string) string {
	testenv.NeedRoot(s.t)
	cmd := exec.CommandContext(s.t.Context(), "sh", append([]string{"-c", mounts + " || exit 99\n" + script, "sh"}, s.command().Args...)...)
	cmd.Dir, cmd.SysProcAttr = s.root, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == 99 {
		testenv.Unavailable(s.t, "cannot mount: %v %s", err, output)
	}
	require.NoError(s.t, err, string(output))
	return string(output)
}

func TestXdevKeepsOutOfOtherFileSystems(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/top/near", "")
	s.setPolicy(`control: actionsequence = ( files copy tidy )
		files: ROOT/top mode=600 r=inf xdev=off action=fixplain
		copy: ROOT/top dest=ROOT/copy r=inf xdev=off
		tidy: ROOT/top pattern=* r=inf xdev=off rmdirs=sub`)
	assert.Equal(t, "top/disk/far 644\ncopy/near 600\n", s.runAmongMounts("mkdir top/disk && mount -t tmpfs disk top/disk",
		`umask 022; touch top/disk/far; "$@" >report && find top copy -type f -printf '%p %m\n'`))
}

func TestCommandRunsAsAUserFromADirectoryService(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/getent", `#!/bin/sh
		case $2 in remote) echo remote:x:54321:54322::/home/remote:/bin/sh;; team) echo team:x:54323:;; *) exit 2;; esac`)
	s.setPolicy(`control: actionsequence = ( shellcommands )
		shellcommands: "/bin/echo is $(id -u):$(id -g) $HOME" owner=remote group=team`)
	assert.Contains(t, s.runAmongMounts("chmod +x getent && mount --bind getent /usr/bin/getent", `"$@"`), "is 54321:54323 /home/remote")
}

func TestPurgeKeepsOutOfAFileSystemThatTheSourceLacks(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/master/index", "")
	writeFile(t, s.root+"/www/stale", "")
	s.setPolicy(`control: actionsequence = ( copy ) copy: ROOT/master dest=ROOT/www r=inf purge=true`)
	assert.Equal(t, "1\nwww/index\nwww/uploads/photo\n", s.runAmongMounts("mkdir www/uploads && mount -t tmpfs disk www/uploads",
		`touch www/uploads/photo; "$@" >report; echo $?; find www -type f | sort`))
}
