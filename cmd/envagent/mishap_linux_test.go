package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

// Field report 30: touch and purge once wrote in a dry run.
func TestDryRunLeavesTreeTimesAndLocks(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	for _, name := range strings.Fields("master/a mirror/extra touched mode packed junk/a rhosts log edited") {
		writeFile(t, filepath.Join(s.root, name), "text\n")
	}
	s.setPolicy(`control: actionsequence = ( directories ) directories: ROOT/made`)
	s.run() // Leaves locks for the dry run to find.
	s.setPolicy(`
		control: actionsequence = ( copy links tidy disable files directories editfiles processes shellcommands )
		copy: ROOT/master dest=ROOT/mirror r=inf purge=true
		links: ROOT/link -> ROOT/master
		tidy: ROOT/junk pattern=* rmdirs=all
		disable: ROOT/rhosts  ROOT/log rotate=2
		files: ROOT/touched action=touch  ROOT/created action=create  ROOT/packed action=compress
		  ROOT/mode mode=600 action=fixall checksum=sha256
		directories: ROOT/new/folder
		editfiles: { ROOT/edited AppendIfNoSuchLine "more" }
		processes: "ROOT/no-such-program" restart "/usr/bin/env touch ROOT/restarted"
		shellcommands: "/usr/bin/env touch ROOT/ran"
		alerts: !nothing:: SetState(remembered,10,Preserve)`)
	before := snapshot(t, s.top)
	rules := s.run("-n")
	assert.Equal(t, before, snapshot(t, s.top))
	require.Len(t, rules, 14)
	for _, rule := range rules {
		assert.Equal(t, "repaired", rule.Outcome, "%+v", rule)
	}
}

func TestCopyKeepsOwnerAndExtendedAttributes(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/master", "new\n")
	writeFile(t, s.root+"/copy", "old\n")
	require.NoError(t, os.Chown(s.root+"/copy", stranger, stranger))
	if err := unix.Setxattr(s.root+"/copy", "user.note", []byte("kept"), 0); err != nil {
		testenv.Unavailable(t, "no extended attributes: %v", err)
	}
	s.setPolicy("control: actionsequence = ( copy ) copy: ROOT/master dest=ROOT/copy type=checksum")
	require.Equal(t, "repaired", s.run()[0].Outcome)

	assert.Contains(t, snapshot(t, s.root+"/copy"), fmt.Sprintf("owner=%d:%[1]d", stranger))
	note := make([]byte, len("kept"))
	_, err := unix.Getxattr(s.root+"/copy", "user.note", note)
	require.NoError(t, err)
	assert.Equal(t, "kept", string(note))
}

func TestKillDuringCopyLeavesTheOldFileOrTheNew(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	fresh := strings.Repeat("new\n", 8<<20)
	writeFile(t, s.root+"/master", fresh)
	writeFile(t, s.root+"/etc/copy", "old\n")
	s.setPolicy("control: actionsequence = ( copy ) copy: ROOT/master dest=ROOT/etc/copy type=checksum")
	content := func() string {
		data, err := os.ReadFile(s.root + "/etc/copy")
		require.NoError(t, err)
		return string(data)
	}

	// The first write in the folder is the agent's cue to die.
	watch, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(watch)
	_, err = unix.InotifyAddWatch(watch, s.root+"/etc", unix.IN_MODIFY)
	require.NoError(t, err)
	agent := s.command()
	require.NoError(t, agent.Start())
	for ready := 0; ready < 1; {
		if ready, err = unix.Poll([]unix.PollFd{{Fd: int32(watch), Events: unix.POLLIN}}, 60_000); ready == 0 {
			require.FailNow(t, "the agent wrote nothing", "%v", err)
		}
	}
	require.NoError(t, agent.Process.Kill())
	_ = agent.Wait()
	left := content()
	assert.True(t, left == "old\n" || left == fresh, "a file of %d bytes was left", len(left))

	s.run("-K")
	assert.True(t, content() == fresh, "the next run did not finish the copy")
}

func TestFullDiskLosesNothing(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/master", strings.Repeat("new\n", 1<<18))
	writeFile(t, s.root+"/files/copy", "old\n")
	writeFile(t, s.root+"/files/log", strings.Repeat("line\n", 30_000))
	writeFile(t, s.root+"/files/log.1", "yesterday\n")
	require.NoError(t, os.Mkdir(s.root+"/disk", 0o755))
	s.setPolicy(`control: actionsequence = ( copy disable )
		copy: ROOT/master dest=ROOT/disk/copy type=checksum
		disable: ROOT/disk/log rotate=2`)

	// The small disk exists only in the shell's own mount namespace.
	script := `mount -t tmpfs -o size=256k,mode=755 small disk || exit 99
		cp files/* disk; "$@"; "$@"; echo "exit $?"; cp -a disk after`
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", script, "sh"}, s.command("-K").Args...)...)
	cmd.Dir, cmd.SysProcAttr = s.root, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	output, err := cmd.CombinedOutput()
	if code := cmd.ProcessState.ExitCode(); code == 99 || cmd.ProcessState == nil {
		testenv.Unavailable(t, "cannot mount a small disk: %v %s", err, output)
	}
	require.NoError(t, err, string(output))
	assert.Contains(t, string(output), "no space left on device")
	assert.Contains(t, string(output), "exit 1")

	left, err := os.ReadDir(s.root + "/after")
	require.NoError(t, err)
	assert.Len(t, left, 3)
	for before, after := range map[string]string{"copy": "copy", "log": "log", "log.1": "log.2"} {
		assert.NoError(t, exec.CommandContext(t.Context(), "cmp", s.root+"/files/"+before, s.root+"/after/"+after).Run(), before)
	}
}
