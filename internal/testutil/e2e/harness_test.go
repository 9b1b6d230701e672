// Package e2e_test runs the two built programs together, on the real kernel.
package e2e_test

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

const isolatedVar = "HOMEOSTAT_TEST_ISOLATED"

// isolated reports whether the test has namespaces of its own. If not, it runs the test again in
// new ones, and the caller should return.
func isolated(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedVar) != "" {
		return true
	}
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "unshare")
	testenv.NeedProgram(t, "ip")
	if output, err := workload.Isolated(t.Context(), "true").CombinedOutput(); err != nil {
		testenv.Unavailable(t, "this test needs namespaces: %v: %s", err, output)
	}
	again := workload.Isolated(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), isolatedVar+"=1", "HOMEOSTAT_TEST_BIN="+testenv.BinDir(t, "envd", "envagent"))
	output, err := again.CombinedOutput()
	require.NoError(t, err, "%s", output)
	if strings.Contains(string(output), "--- SKIP") {
		testenv.Unavailable(t, "%s", output)
	}
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return false
}

// account runs the programs as one user, with one environment.
type account struct {
	t   *testing.T
	bin string
	env []string
	// user is nil for the test's own.
	user *syscall.Credential
	// launcher is a command that the programs are run through.
	launcher []string
}

func (a account) command(program string, args ...string) *exec.Cmd {
	argv := slices.Concat(a.launcher, []string{a.bin + "/" + program}, args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = "/"
	cmd.Env = append([]string{"PATH=/usr/bin:/bin"}, a.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.user}
	return cmd
}

// run returns a program's exit status and all its output.
func (a account) run(program string, args ...string) (int, string) {
	a.t.Helper()
	cmd := a.command(program, args...)
	output, err := cmd.CombinedOutput()
	require.NotNil(a.t, cmd.ProcessState, "%v", err)
	return cmd.ProcessState.ExitCode(), string(output)
}

func (a account) holds(expression string) bool {
	a.t.Helper()
	code, output := a.run("envagent", "when", expression)
	require.Contains(a.t, []int{0, 1}, code, output)
	return code == 0
}

func (a account) await(expression string) {
	a.t.Helper()
	testenv.Eventually(a.t, expression, func() bool { return a.holds(expression) })
}

func (a account) classes() []string {
	a.t.Helper()
	code, output := a.run("envagent", "classes")
	require.Zero(a.t, code, output)
	return strings.Split(output, "\n")
}

// startDaemon returns a function that stops it with SIGTERM, as the end of the test does too.
func (a account) startDaemon(args ...string) (stop func()) {
	a.t.Helper()
	daemon := a.command("envd", slices.Concat([]string{"run", "--interval", "100ms", "--listen", "off"}, args)...)
	var log bytes.Buffer
	daemon.Stdout, daemon.Stderr = &log, &log
	require.NoError(a.t, daemon.Start())
	stop = func() {
		if daemon.ProcessState != nil {
			return
		}
		assert.NoError(a.t, daemon.Process.Signal(syscall.SIGTERM))
		assert.NoError(a.t, daemon.Wait())
		if a.t.Failed() {
			a.t.Logf("envd wrote:\n%s", &log)
		}
	}
	a.t.Cleanup(stop)
	return stop
}
