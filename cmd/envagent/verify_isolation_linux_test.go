package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

// Each probe aims at something that the test made, and succeeds in a real run.
func TestVerifyKeepsCommandsFromTheHost(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "logger")
	s := newSite(t, testenv.Binary(t, "envagent"))
	t.Chdir(s.root) // The socket's whole path might be too long.
	socket, err := net.ListenPacket("unixgram", "socket")
	require.NoError(t, err)
	defer socket.Close()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	require.NoError(t, unix.Mknod("null", unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
	require.NoError(t, unix.Mkfifo("pipe", 0o666))
	pipe, err := os.OpenFile("pipe", os.O_RDWR, 0)
	require.NoError(t, err)
	defer pipe.Close()
	inherited, err := os.Create(s.top + "/inherited")
	require.NoError(t, err)
	defer inherited.Close()

	probes := []string{
		"cd ROOT && logger --socket-errors=on -u socket hello",
		fmt.Sprintf("logger -T -n 127.0.0.1 -P %d hello", server.Addr().(*net.TCPAddr).Port),
		fmt.Sprintf("kill -0 %d", os.Getpid()),
		"dd count=1 if=ROOT/written of=ROOT/pipe oflag=nonblock",
		"mknod ROOT/made c 1 3",
		"echo leak >&3",
	}
	if os.WriteFile("null", nil, 0) == nil { // Temporary folders may be mounted nodev.
		probes = append(probes, "echo >ROOT/null")
	}
	policy := "control: actionsequence = ( shellcommands )\nclasses: wrote = ( ReturnsZero(/bin/cp /bin/true ROOT/written) )\nshellcommands: wrote::\n"
	for _, probe := range probes {
		policy += `"/bin/sh -c '` + probe + `'"` + "\n"
	}
	s.setPolicy(policy)
	failures := func(args []string) int {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.ExtraFiles = []*os.File{inherited}
		output, _ := cmd.CombinedOutput()
		t.Logf("%s", output)
		return strings.Count(string(output), "exit status")
	}
	before := snapshot(t, s.top)
	assert.Equal(t, len(probes), failures(s.verifyArgs("--run-commands", "--orders=0")))
	assert.Equal(t, before, snapshot(t, s.top))
	require.NoError(t, socket.SetDeadline(time.Now().Add(20*time.Millisecond)))
	_, _, err = socket.ReadFrom(make([]byte, 1))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

	assert.Zero(t, failures(s.command("-K").Args))
	assert.FileExists(t, "written")
}

func TestVerifyCoversEveryMount(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t, testenv.Binary(t, "envagent"))
	for _, name := range []string{"odd, name:1/hidden", "locked/f", "source", "bound"} {
		writeFile(t, s.root+"/"+name, name+"\n")
	}
	require.NoError(t, os.Symlink("odd, name:1", s.root+"/disk"))
	s.setPolicy(`control: actionsequence = ( editfiles directories shellcommands ) WriteInPlace = ( true )
		editfiles: { ROOT/disk/inner/f AppendIfNoSuchLine "more" }
		{ ROOT/bound AppendIfNoSuchLine "more" }
		directories: ROOT/locked/new
		ROOT/queue/new
		shellcommands: "/bin/sh -c 'grep -q more ROOT/disk/inner/f && grep -q source ROOT/bound && test ! -e ROOT/disk/hidden'"
		"/bin/sh -c '! grep -v -e ^view -e \ ro, /proc/mounts'"`)
	require.NoError(t, os.Mkdir(s.root+"/queue", 0o755))
	const script = `set -e; cd "$0"
		mount -t tmpfs none disk; mkdir disk/inner; mount -t tmpfs none disk/inner; echo old >disk/inner/f
		mount --bind source bound; mount --bind -o ro locked locked; mount -t mqueue none queue
		"$@" || true; echo "afterwards:" $(cat disk/inner/f bound)`
	_, output := s.call(append([]string{testenv.NeedProgram(t, "unshare"), "--mount", "--ipc", "sh", "-c", script, s.root}, s.verifyArgs("--run-commands", "--orders=0")...)...)
	assert.Regexp(t, `nothing changes after 1 run, but rules still fail.\n  fails: policy.cf:4: .*read-only file system\nIdempotent: .*\(4, of which 4 made`, output)
	assert.Contains(t, output, "policy.cf:5: directories ROOT/queue/new: ROOT/queue/new is not copied into the view")
	assert.Contains(t, output, "afterwards: old source\n")
}

func TestVerifyLeavesNoProcessBehind(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t, testenv.Binary(t, "envagent"))
	marker := fmt.Sprintf("600.%d", os.Getpid())
	s.setPolicy(`control: actionsequence = ( shellcommands ) shellcommands: "/bin/sleep ` + marker + `"`)
	sleeping := func() bool {
		entries, err := os.ReadDir("/proc")
		require.NoError(t, err)
		for _, entry := range entries {
			if line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); string(line) == "/bin/sleep\x00"+marker+"\x00" {
				return true
			}
		}
		return false
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		args := s.verifyArgs("--run-commands")
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		require.NoError(t, cmd.Start())
		testenv.Eventually(t, "the command to start", sleeping)
		require.NoError(t, cmd.Process.Signal(signal))
		_, failed := errors.AsType[*exec.ExitError](cmd.Wait())
		assert.True(t, failed)
		testenv.Eventually(t, "the command to end", func() bool { return !sleeping() })
	}
}
