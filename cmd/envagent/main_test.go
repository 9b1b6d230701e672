package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/proc"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

func TestScripts(t *testing.T) {
	bin := testenv.BinDir(t, "envagent")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv(statedir.EnvVar, env.WorkDir+"/state")
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Geteuid() == 0, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"publish": publish, "exits": exits, "kept": kept, "suspects": suspects, "pids": pids},
	})
}

// publish AGE CLASS... writes a feed of that age. Classes from dev2 up are held, and those after "held:" no more than that.
func publish(ts *testscript.TestScript, _ bool, args []string) {
	age, err := time.ParseDuration(args[0])
	ts.Check(err)
	f := feed.Feed{Time: time.Now().Add(-age), IntervalSeconds: 60}
	f.Host.Watch.Until = f.Time
	if seconds, err := strconv.ParseFloat(ts.Getenv("INTERVAL"), 64); err == nil {
		f.IntervalSeconds = seconds
	}
	for _, name := range args[1:] {
		name, onlyHeld := strings.CutPrefix(name, "held:")
		parsed, _ := feed.ParseClass(name)
		class := feed.Class{Name: name}
		if slices.Contains([]string{feed.Dev2, feed.Dev3, feed.Anomalous}, parsed.Kind) {
			class.Until = f.Time.Add(feed.Hold)
		}
		if onlyHeld {
			class.Until = class.Until.Add(-time.Minute)
		}
		o := feed.Observable{Name: parsed.Observable, Value: new(42.0), Classes: []feed.Class{class}}
		if parsed.Kind == feed.Unknown { // It was past a limit when it fell silent, a minute ago.
			o.Value = nil
			o.Watch.NoteLimit(f.Time.Add(-time.Minute), feed.High)
		}
		if o.Incident = ts.Getenv("INCIDENT"); parsed.Kind == feed.Soon {
			o.TimeLeft = new(600.0)
		}
		f.Host.Incident = o.Incident
		if name == feed.HostAnomalous {
			f.Host.Until, f.Host.Causes = f.Time.Add(feed.Hold), []string{"cpu", "www_in"}
			continue
		}
		f.Observables = append(f.Observables, o)
	}
	dirs := statedir.Under(ts.Getenv(statedir.EnvVar))
	ts.Check(dirs.MakeForDaemon())
	ts.Check(feed.Write(dirs.Run, f))
}

// suspects AGE OBSERVABLE NAME=PERCENT... says who has how much of the excess. An address after "forged:" has no
// handshake, one after "regular:" is a usual client, and a number is a PID.
func suspects(ts *testscript.TestScript, _ bool, args []string) {
	age, err := time.ParseDuration(args[0])
	ts.Check(err)
	ranking := evidence.Ranking{Time: time.Now().Add(-age), Excess: 100}
	for _, arg := range args[2:] {
		name, percent, _ := strings.Cut(arg, "=")
		name, forged := strings.CutPrefix(name, "forged:")
		name, regular := strings.CutPrefix(name, "regular:")
		s := evidence.Suspect{Name: name, Handshake: !forged, Regular: regular}
		s.Excess, err = strconv.ParseFloat(percent, 64)
		ts.Check(err)
		for word := range strings.SplitSeq(name, ",") {
			if pid, err := strconv.Atoi(word); err == nil {
				stat, err := proc.ParseStat([]byte(ts.ReadFile("/proc/" + word + "/stat")))
				ts.Check(err)
				s.Processes = append(s.Processes, evidence.Process{PID: pid, Started: stat.Started})
			}
		}
		ranking.Top = append(ranking.Top, s)
	}
	file := evidence.PresentFile(statedir.Under(ts.Getenv(statedir.EnvVar)).Daemon)
	ts.Check(file.Replace(evidence.Present{Observables: map[string]evidence.Suspects{args[1]: {Addresses: ranking, Units: ranking, Processes: ranking}}}))
}

// pids sets $PID0 and so on to those of the commands in the background.
func pids(ts *testscript.TestScript, _ bool, _ []string) {
	for i, cmd := range ts.BackgroundCmds() {
		ts.Setenv(fmt.Sprint("PID", i), strconv.Itoa(cmd.Process.Pid))
	}
}

// kept PATH sets $KEPT to where, by envagent history, the latest old object of that path lies.
func kept(ts *testscript.TestScript, negated bool, args []string) {
	ts.Check(ts.Exec("envagent", "history", "--json"))
	var history agent.HistoryReport
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &history))
	at := ""
	for _, run := range history.Runs {
		for _, repair := range run.Repairs {
			for _, item := range repair.Backups {
				if item.Path == ts.MkAbs(args[0]) && !item.Gone {
					at = item.At
				}
			}
		}
	}
	if (at == "") != negated {
		ts.Fatalf("the old %s is kept as %q", args[0], at)
	}
	ts.Setenv("KEPT", at)
}

// exits CODE PROGRAM ARGUMENT... runs a program and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit status %d, want %s", code, args[0])
	}
}

func TestSignalsReachTheCommandAndEndAWait(t *testing.T) {
	envagent := testenv.Binary(t, "envagent")
	terminate := func(args ...string) *os.ProcessState {
		cmd := exec.CommandContext(t.Context(), envagent, append([]string{"when", "--state-dir", t.TempDir()}, args...)...)
		stderr, err := cmd.StderrPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		require.True(t, bufio.NewScanner(stderr).Scan())
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		require.Error(t, cmd.Wait())
		return cmd.ProcessState
	}
	assert.Equal(t, 9, terminate("any", "--", "sh", "-c", "trap 'exit 9' TERM; echo >&2; while :; do sleep 0.05; done").ExitCode())
	assert.Equal(t, "signal: terminated", terminate("any", "--", "sh", "-c", "echo >&2; exec sleep 60").String())
	assert.Equal(t, "signal: terminated", terminate("--wait", "1m", "--then-run", "!any", "--", "true").String())
}
