package command_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
	"homeostat/internal/testutil/testenv"
)

func script(t *testing.T, text string) command.Spec {
	return command.Spec{Line: command.Line{Text: text}, Shell: true, Dir: t.TempDir()}
}

func run(t *testing.T, spec command.Spec) command.Result {
	t.Helper()
	result, err := new(command.Runner).Run(t.Context(), spec)
	require.NoError(t, err)
	return result
}

// pidIn waits for a command to write a PID to the file "pid".
func pidIn(t *testing.T, dir string) (pid int) {
	testenv.Eventually(t, "a PID", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func awaitEnd(t *testing.T, pid int) {
	testenv.Eventually(t, "the process to end", func() bool {
		table, err := proctable.Read()
		require.NoError(t, err)
		for _, p := range table {
			if p.PID == pid {
				return p.Zombie()
			}
		}
		return true
	})
}

func TestStatusAndOutput(t *testing.T) {
	assert.Equal(t, command.Result{ExitCode: 3, Stdout: "out\n", Stderr: "err\n"}, run(t, script(t, "cat; echo out; echo err >&2; exit 3")))
	assert.Equal(t, 128+int(syscall.SIGKILL), run(t, script(t, "kill -9 $$")).ExitCode)

	result, err := (&command.Runner{Limit: 4}).Run(t.Context(), script(t, "yes | head -c 3000000"))
	require.NoError(t, err)
	assert.Equal(t, command.Result{Stdout: "y\ny\n", Truncated: true}, result)
}

func TestSurroundings(t *testing.T) {
	spec := script(t, `umask; basename "$PWD"; echo $COLOUR`)
	spec.Umask, spec.Env, spec.Args = new(0o027), []string{"COLOUR=red"}, []string{"a  *"}
	before := run(t, script(t, "umask")).Stdout
	assert.Equal(t, "0027\n"+filepath.Base(spec.Dir)+"\nred a  *\n", run(t, spec).Stdout)
	assert.Equal(t, before, run(t, script(t, "umask")).Stdout)
}

func TestCommandsThatCannotStart(t *testing.T) {
	for want, spec := range map[string]command.Spec{
		"cannot run /no/such: no such file": {Args: []string{"/no/such"}},
		"cannot run /no/job: no such file":  {Args: []string{"/no/job"}, Background: true},
		"cannot work in /no/such":           {Args: []string{"true"}, Dir: "/no/such"},
		`there is no user "no-such"`:        {Args: []string{"true"}, User: "no-such"},
		`there is no group "no-such"`:       {Args: []string{"true"}, Group: "no-such"},
		"the command is empty":              {Line: command.Line{Text: " "}, Shell: true},
		"a ' that is never closed":          {Line: command.Line{Text: "echo it's"}},
		"NUL byte":                          {Line: command.Line{Text: "echo \x00"}},
	} {
		_, err := new(command.Runner).Run(t.Context(), spec)
		assert.ErrorContains(t, err, want)
	}
}

func TestATimeoutEndsTheWholeGroup(t *testing.T) {
	for name, text := range map[string]string{
		"the command hangs":             "sleep 600 & echo $! >pid; echo begun; wait",
		"a grandchild holds the output": "sleep 600 & echo $! >pid; echo begun",
		"SIGTERM is ignored":            "trap '' TERM; sleep 600 & echo $! >pid; echo begun; wait",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := script(t, text)
			spec.Timeout = time.Second
			result, err := new(command.Runner).Run(t.Context(), spec)
			require.ErrorIs(t, err, command.ErrTimeout)
			assert.Equal(t, "begun\n", result.Stdout)
			awaitEnd(t, pidIn(t, spec.Dir))
		})
	}
}

func TestCancellingEndsTheCommand(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	spec := script(t, "echo $$ >pid; exec sleep 600")
	failure := make(chan error)
	go func() {
		_, err := new(command.Runner).Run(ctx, spec)
		failure <- err
	}()
	pid := pidIn(t, spec.Dir)
	cancel()
	require.ErrorIs(t, <-failure, context.Canceled)
	awaitEnd(t, pid)
}

func TestADaemonOutlivesItsCommandAndMayStillPrint(t *testing.T) {
	spec := script(t, `mkfifo go; (read -r _ <go; head -c 300000 /dev/zero && echo 1 >pid) & echo started`)
	spec.Detach = true
	assert.Equal(t, "started\n", run(t, spec).Stdout)
	require.NoError(t, os.WriteFile(filepath.Join(spec.Dir, "go"), []byte("\n"), 0))
	pidIn(t, spec.Dir)
}

func TestABackgroundCommandStillTimesOut(t *testing.T) {
	t.Parallel()
	spec := script(t, "echo $$ >pid; exec sleep 600")
	spec.Background, spec.Timeout = true, time.Second
	assert.Equal(t, command.Result{Running: true}, run(t, spec))
	awaitEnd(t, pidIn(t, spec.Dir))
}

func TestAnotherUserKeepsNoneOfRootsGroups(t *testing.T) {
	testenv.NeedRoot(t)
	spec := command.Spec{Line: command.Line{Text: "id -u; id -G; echo $HOME"}, Shell: true, Dir: "/", User: "54321"}
	assert.Equal(t, "54321\n65534\n/\n", run(t, spec).Stdout)
	spec.Group = "54322"
	assert.Equal(t, "54321\n54322 65534\n/\n", run(t, spec).Stdout)
}

func TestChroot(t *testing.T) {
	testenv.NeedRoot(t)
	spec := command.Spec{Args: []string{"/bin/sh", "-c", "pwd"}, Chroot: t.TempDir()}
	_, err := new(command.Runner).Run(t.Context(), spec)
	require.ErrorContains(t, err, "cannot run /bin/sh inside "+spec.Chroot+": no such file")
	spec.Chroot = "/"
	assert.Equal(t, "/\n", run(t, spec).Stdout)
}

func TestAnUninterruptibleCommandOutlivesItsTimeoutAndMayStillPrint(t *testing.T) {
	spec := script(t, `mkfifo go; read -r _ <go; head -c 300000 /dev/zero && echo 1 >pid`)
	spec.Uninterruptible, spec.Timeout = true, time.Millisecond
	_, err := new(command.Runner).Run(t.Context(), spec)
	require.ErrorIs(t, err, command.ErrTimeout)
	require.ErrorContains(t, err, "was left to finish as PID")
	testenv.Eventually(t, "the pipe", func() bool { _, err := os.Stat(spec.Dir + "/go"); return err == nil })
	require.NoError(t, os.WriteFile(spec.Dir+"/go", []byte("\n"), 0))
	pidIn(t, spec.Dir)
}
