package main

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

func TestAFolderIsMovedAsideFromAnotherFileSystem(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	s.setPolicy(`control: actionsequence = ( links disable )
		links: ROOT/disk/data ->! ROOT/disk/new  ROOT/disk/busy ->! ROOT/disk/new
		disable: ROOT/disk/off`)
	output := s.runAmongMounts("mkdir disk && mount -t tmpfs -o mode=755 disk disk", `
		mkdir -p disk/new disk/data/sub disk/busy/inner; mount -t tmpfs inner disk/busy/inner; echo mounted >disk/busy/inner/file
		echo rows >disk/data/sub/table; ln -s sub/table disk/data/link; echo off >disk/off
		chown -hR 54321:54322 disk/data; chmod 2750 disk/data/sub; touch -d 2020-01-01 disk/data/sub/table disk/data/sub
		list() { (cd "$1" && find . ! -type l -printf '%p %m %U:%G %Ts\n' -o -printf '%p %l %U\n' | sort); }
		list disk/data >before
		"$@" | grep -o 'something is mounted on' | uniq
		list ../state/agent/backups/*/1/data | diff before - && ls -A disk && readlink disk/data >/dev/null
		cat ../state/agent/backups/*/*/data/link ../state/agent/backups/*/*/off disk/busy/inner/file`)
	assert.Equal(t, "something is mounted on\nbusy\ndata\nnew\nrows\noff\nmounted\n", output)
}

func TestWhatTheRepositoryCannotTakeStaysWhereItIs(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	// The first is refused before it is copied, and the second runs out of room.
	for _, size := range []int{2 << 20, 512 << 10} {
		old := strings.Repeat("x", size)
		for _, name := range []string{"copied", "disabled", "folder/large"} {
			writeFile(t, s.root+"/"+name, old)
		}
		writeFile(t, s.root+"/folder/a-small-one", "small")
		writeFile(t, s.root+"/master", "new")
		s.setPolicy(`control: actionsequence = ( copy disable links )
			copy: ROOT/master dest=ROOT/copied type=checksum
			disable: ROOT/disabled
			links: ROOT/folder ->! ROOT/master`)
		before := snapshot(t, s.root+"/copied") + snapshot(t, s.root+"/disabled") + snapshot(t, s.root+"/folder")
		output := s.runAmongMounts("mkdir -p ../state && mount -t tmpfs -o size=256k,mode=755 small ../state",
			`"$@" | grep -c '"error": "cannot keep the old'; find ../state/agent/backups -mindepth 1`)
		assert.Equal(t, "3\n", output)
		assert.Equal(t, before, snapshot(t, s.root+"/copied")+snapshot(t, s.root+"/disabled")+snapshot(t, s.root+"/folder"))
	}
}

func TestAKilledRunLeavesNoDraftAndItsBackupsAreFound(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/master", "new")
	writeFile(t, s.root+"/www/off", "old")
	// The validator's parent may be the agent itself, or a helper of it.
	writeFile(t, s.root+"/kill", `until [ -s "${0%/*}/pid" ]; do sleep .01; done; kill -9 "$(cat "${0%/*}/pid")"`)
	s.setPolicy(`control: actionsequence = ( disable copy )
		disable: ROOT/www/off
		copy: ROOT/master dest=ROOT/www/page validate="/bin/sh ROOT/kill"`)
	killed := s.command()
	require.NoError(t, killed.Start())
	writeFile(t, s.root+"/pid", strconv.Itoa(killed.Process.Pid))
	require.ErrorContains(t, killed.Wait(), "killed")
	left, _ := filepath.Glob(s.root + "/www/.envagent-*")
	require.Len(t, left, 1)

	s.setPolicy(`control: actionsequence = ( directories ) directories: ROOT/www`)
	s.run()
	assert.NoFileExists(t, left[0])
	history, err := exec.CommandContext(t.Context(), s.binary, "history", "--state-dir", s.top+"/state").Output()
	require.NoError(t, err)
	assert.Regexp(t, `began: .*/www/off: .*\n    the old file .* is kept as .*/off\n`, string(history))
}

// The kernel needs no SELinux to store a label, so only the policy's table of paths is stood in for.
func TestNewObjectsGetTheLabelOfTheirPath(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/master", "new")
	writeFile(t, s.root+"/old", "old")
	writeFile(t, s.root+"/bin/matchpathcon", "#!/bin/sh\necho \"system_u:object_r:$4_${5##*/}_t:s0\"\n")
	s.setPolicy(`control: actionsequence = ( copy links )
		copy: ROOT/master dest=ROOT/ssh/keys  ROOT/master dest=ROOT/old type=checksum
		links: ROOT/link -> ROOT/master`)
	s.runAmongMounts("mount -t tmpfs fs /sys/fs && mkdir /sys/fs/selinux && touch /sys/fs/selinux/enforce",
		`chmod +x bin/matchpathcon; PATH=$PWD/bin:$PATH "$@"`)
	label := func(name string) string {
		buffer := make([]byte, 100)
		n, _ := unix.Lgetxattr(s.root+"/"+name, "security.selinux", buffer)
		return string(buffer[:max(n, 0)])
	}
	assert.Equal(t, "system_u:object_r:dir_ssh_t:s0\x00", label("ssh"))
	assert.Equal(t, "system_u:object_r:file_keys_t:s0\x00", label("ssh/keys"))
	assert.Equal(t, "system_u:object_r:lnk_file_link_t:s0\x00", label("link"))
	assert.Empty(t, label("old"), "a file that is replaced keeps the label that it had")
}
