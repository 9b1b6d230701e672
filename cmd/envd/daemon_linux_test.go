package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

// site is a state folder and settings for the built daemon, which watches a number in a file as "dial".
type site struct {
	t                 *testing.T
	bin, files, state string
	daemon            *exec.Cmd
	interval          string
	env               []string
	log               io.Writer
}

func newSite(t *testing.T, settings string) *site {
	s := &site{t: t, bin: testenv.Binary(t, "envd"), files: t.TempDir(), state: t.TempDir(), interval: "100ms", log: t.Output()}
	s.write("dial", "10")
	s.write("envd.toml", fmt.Sprintf("%s\n[[measure]]\nname = 'dial'\nunit = 'count'\nfile = %q\n", settings, s.files+"/dial"))
	return s
}

func (s *site) write(name, text string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.files, "new"), []byte(text), 0o644))
	require.NoError(s.t, os.Rename(filepath.Join(s.files, "new"), filepath.Join(s.files, name)))
}

func (s *site) start() {
	daemon := exec.Command(s.bin, "run", "--listen", "127.0.0.1:0", "--interval", s.interval, "--state-dir", s.state, "--config", s.files+"/envd.toml")
	daemon.Stderr, daemon.Env = s.log, append(os.Environ(), s.env...)
	started := time.Now()
	require.NoError(s.t, daemon.Start())
	s.t.Cleanup(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
	s.daemon = daemon
	s.await("a sample", func(status query.Status) bool {
		return status.Time.After(started) && !slices.ContainsFunc(status.Notices, func(n feed.Diagnostic) bool { return n.Source == "model" })
	})
}

func (s *site) end(signal syscall.Signal) error {
	require.NoError(s.t, s.daemon.Process.Signal(signal))
	return s.daemon.Wait()
}

func (s *site) status() query.Status {
	status, err := query.ReadStatus(statedir.Under(s.state), time.Now())
	require.NoError(s.t, err)
	return status
}

func (s *site) await(what string, holds func(query.Status) bool) {
	testenv.Eventually(s.t, what, func() bool { return holds(s.status()) })
}

func (s *site) awaitClass(class string) {
	s.await(class, func(status query.Status) bool { return slices.Contains(status.Classes, class) })
}

func dialSamples(status query.Status) int64 {
	for _, o := range status.Observables {
		if o.Name == "dial" {
			return o.Samples
		}
	}
	return 0
}

func failing(source string) func(query.Status) bool {
	return func(status query.Status) bool {
		return slices.ContainsFunc(status.Notices, func(n feed.Diagnostic) bool { return n.Source == source && n.Failing })
	}
}

func TestCommands(t *testing.T) {
	t.Parallel()
	bin := testenv.BinDir(t, "envd")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv(statedir.EnvVar, env.WorkDir+"/state")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// await CLASS waits until the daemon sets the class.
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				(&site{t: t, state: ts.Getenv(statedir.EnvVar)}).awaitClass(args[0])
			},
		},
	})
}

func TestAnomalyReachesCFEngineAndSurvivesKill(t *testing.T) {
	t.Parallel()
	work := t.TempDir()
	require.NoError(t, os.Mkdir(work+"/state", 0o700))
	s := newSite(t, fmt.Sprintf("cfengine3_env_data = %q", work+"/state/env_data"))
	s.start()
	s.await("the warm-up", func(status query.Status) bool { return dialSamples(status) > 125 })
	s.write("dial", "5000")
	s.awaitClass("dial_high_anomalous")

	for round := range 4 {
		time.Sleep(time.Duration(round) * 27 * time.Millisecond)
		require.Error(t, s.end(syscall.SIGKILL))
		published := dialSamples(s.status())
		s.start()
		require.GreaterOrEqual(t, dialSamples(s.status()), published)
		require.Contains(t, s.status().Classes, "dial_high_anomalous")
	}
	require.NoError(t, s.end(syscall.SIGTERM))
	s.interval = "1h" // One sample, with all the time that a loaded machine needs to read the dial.
	s.start()

	s.write("policy.cf", `body common control { bundlesequence => { "main" }; }
bundle agent main {
 reports:
  dial_high_anomaly.dial_high_dev2::
   "now $(mon.value_dial) usual $(mon.av_dial) give or take $(mon.dev_dial)"; }`)
	require.NoError(t, os.Mkdir(work+"/bin", 0o700))
	require.NoError(t, os.Symlink(testenv.NeedProgram(t, "cf-promises"), work+"/bin/cf-promises"))
	run := func(program string, flag string) string {
		cmd := exec.Command(testenv.NeedProgram(t, program), flag, "-f", s.files+"/policy.cf")
		cmd.Env = append(os.Environ(), "CFENGINE_TEST_OVERRIDE_WORKDIR="+work)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.NotContains(t, string(out), "error:")
		return string(out)
	}
	// Checked first, since cf-agent answers a bad policy by running its failsafe one.
	run("cf-promises", "--full-check")
	require.Regexp(t, `R: now 5000\.00 usual \d+\.\d\d give or take \d+\.\d\d`, run("cf-agent", "--no-lock"))
}

func TestSystemdHearsReadinessWatchdogAndReload(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	name := fmt.Sprintf("@envd-test-%d", os.Getpid())
	socket, err := net.ListenPacket("unixgram", name)
	require.NoError(t, err)
	defer socket.Close()
	require.NoError(t, socket.SetDeadline(time.Now().Add(90*time.Second)))
	hear := func(state string) {
		for buffer := make([]byte, 256); !bytes.HasPrefix(buffer, []byte(state)); {
			_, _, err := socket.ReadFrom(buffer)
			require.NoError(t, err, state)
		}
	}
	s.env = []string{"NOTIFY_SOCKET=" + name, "WATCHDOG_USEC=3000000"}
	s.start()
	hear("READY=1")
	hear("WATCHDOG=1")
	s.write("envd.toml", "nonsense")
	require.NoError(t, s.daemon.Process.Signal(syscall.SIGHUP))
	hear("RELOADING=1")
	hear("READY=1")
	s.await("the complaint", failing("settings"))
	require.NoError(t, s.end(syscall.SIGTERM))
	hear("STOPPING=1")
}

func TestRootLeavesNoFilesOfItsOwnInAnotherUsersFolder(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	const owner = 54321
	s := newSite(t, "")
	require.NoError(t, os.Chmod(filepath.Dir(s.state), 0o755))
	require.NoError(t, os.Chown(s.state, owner, owner))
	daemon := exec.Command(s.bin, "run", "--listen", "127.0.0.1:0", "--state-dir", s.state, "--config", s.files+"/envd.toml")
	require.NoError(t, daemon.Start())
	t.Cleanup(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
	s.daemon = daemon
	testenv.Eventually(t, "the feed", func() bool {
		data, _ := os.ReadFile(feed.Path(s.state + "/run"))
		return json.Valid(data)
	})
	require.NoError(t, s.end(syscall.SIGTERM))
	require.FileExists(t, s.state+"/envd/checkpoint")
	require.NoError(t, filepath.Walk(s.state, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid, path)
		return nil
	}))
}

// inOwnMountNamespace runs the test again in a child with mounts of its own, and is true in that child.
func inOwnMountNamespace(t *testing.T) bool {
	const marker = "ENVD_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	var out strings.Builder
	child.Stdout, child.Stderr = &out, &out
	if err := child.Start(); err != nil {
		testenv.Unavailable(t, "this test needs a mount namespace: %v", err)
	}
	require.NoError(t, child.Wait(), &out)
	return false
}

func TestFullDiskIsReportedJudgingGoesOnAndStoringResumes(t *testing.T) {
	t.Parallel()
	if testenv.NeedRoot(t); !inOwnMountNamespace(t) {
		return
	}
	s := newSite(t, "[observable.dial]\nlimit_above = 100")
	require.NoError(t, syscall.Mount("tmpfs", s.state, "tmpfs", 0, "size=12m,mode=755"))
	t.Cleanup(func() { _ = syscall.Unmount(s.state, syscall.MNT_DETACH) })
	s.start()
	require.ErrorIs(t, os.WriteFile(s.state+"/hog", make([]byte, 13<<20), 0o600), syscall.ENOSPC)
	s.await("the complaint", failing("history"))
	s.write("dial", "500")
	s.awaitClass("dial_high_limit")

	require.NoError(t, os.Remove(s.state+"/hog"))
	s.await("recovery", func(status query.Status) bool { return !failing("history")(status) })
	require.Error(t, s.end(syscall.SIGKILL))
	published := dialSamples(s.status())
	s.start()
	require.GreaterOrEqual(t, dialSamples(s.status()), published, "samples taken on the full disk were stored afterwards")
	require.NoDirExists(t, s.state+"/envd/damaged")

	require.ErrorIs(t, os.WriteFile(s.state+"/hog", make([]byte, 13<<20), 0o600), syscall.ENOSPC)
	require.NoError(t, s.end(syscall.SIGTERM))
	s.start()
	s.await("the complaint after starting on a full disk", failing("history"))
}
