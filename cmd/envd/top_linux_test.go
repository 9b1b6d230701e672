package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/testutil/testenv"
)

// terminal is a shell in a tmux server of the test's own.
type terminal struct {
	t      *testing.T
	socket string
}

func newTerminal(t *testing.T) *terminal {
	testenv.NeedProgram(t, "tmux")
	term := &terminal{t, filepath.Join(t.TempDir(), "s")}
	term.tmux("-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "env -u NO_COLOR LC_ALL=C.UTF-8 PS1=ready: sh")
	t.Cleanup(func() { term.tmux("kill-server") })
	term.await("ready:")
	return term
}

func (term *terminal) tmux(args ...string) string {
	output, err := exec.Command("tmux", append([]string{"-u", "-S", term.socket}, args...)...).CombinedOutput()
	require.NoError(term.t, err, "%s", output)
	return string(output)
}

func (term *terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

// await returns the screen once it has all the texts.
func (term *terminal) await(texts ...string) (screen string) {
	defer func() {
		if term.t.Failed() {
			term.t.Log(screen)
		}
	}()
	testenv.Eventually(term.t, fmt.Sprintf("%q on the screen", texts), func() bool {
		screen = term.tmux("capture-pane", "-p")
		return count(texts, func(text string) bool { return strings.Contains(screen, text) }) == len(texts)
	})
	return screen
}

func TestLookingBackInATerminalAndByCommands(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[observable.dial]\nlimit_above = 100\n")
	s.interval = "300ms"
	s.start()
	// On a busy machine, some samples lack the answers of some sensors.
	sampleOf := func(value float64) (found time.Time) {
		s.write("dial", fmt.Sprint(value))
		s.await("a whole sample", func(status query.Status) bool {
			m, _ := lookback.Folder(s.state+"/envd").At(t.Context(), status.Time)
			found = m.Time
			return len(m.Processes) > 0 && (value <= 100 || m.Host.Incident != "") &&
				count(m.Observables, func(o lookback.Observable) bool { return o.Name == "dial" && o.Value != nil && *o.Value == value }) == 1
		})
		return found
	}
	calm, surge := sampleOf(10), sampleOf(4242)
	sampleOf(11)
	stamp := func(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

	term, pidFile := newTerminal(t), filepath.Join(s.files, "pid")
	s.write("top", fmt.Sprintf("before=$(stty -g)\nsh -c 'echo $$ >%s; exec \"$@\"' - %s top --state-dir %s \"$@\"\n"+
		"code=$?; [ \"$before\" = \"$(stty -g)\" ] && echo \"restored $code\"\n", pidFile, s.bin, s.state))
	term.press("cd "+s.files+"; clear; echo earlier output; sh top", "Enter")
	screen := term.await(", live", "OBSERVABLE", "COMMAND", "q quit")
	require.Len(t, strings.Split(strings.TrimRight(screen, "\n"), "\n"), 24)
	term.press("g", stamp(surge), "Enter", "/", "dial", "Enter")
	term.await(" ago; only dial", "4242", "high limit")
	require.Regexp(t, `\x1b\[(31|38;5;1)m`, term.tmux("capture-pane", "-p", "-e"))
	term.tmux("resize-window", "-x", "140", "-y", "10")
	term.await("4242 is over the limit of 100", "q quit")
	term.tmux("resize-window", "-x", "9", "-y", "2")
	term.await("arrows s…")
	term.tmux("resize-window", "-x", "80", "-y", "24")
	term.press("g", "teatime", "Enter")
	term.await(`"teatime" is not a time`)
	term.press("{")
	require.NotContains(t, term.await("This is the oldest sample."), "4242")
	term.press("I")
	term.await("Incident: ")
	term.press("l")
	term.await(", live")
	term.press("Left")
	term.await(" ago")
	term.press("q")
	require.NotContains(t, term.await("earlier output", "restored 0"), "OBSERVABLE")

	term.press("clear; NO_COLOR=1 sh top --at "+stamp(surge), "Enter")
	term.await("4242", "q quit")
	require.NotRegexp(t, `\x1b\[(\d+;)*3[0-8][;m]`, term.tmux("capture-pane", "-p", "-e"))
	pid, err := os.ReadFile(pidFile)
	require.NoError(t, err)
	top, err := strconv.Atoi(strings.TrimSpace(string(pid)))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(top, syscall.SIGTERM))
	term.await("restored 0")

	// The rest is asked of a copy of the folder of a daemon that was killed.
	require.Error(t, s.end(syscall.SIGKILL))
	copied := t.TempDir()
	require.NoError(t, exec.Command("cp", "-r", s.state+"/envd", copied).Run())
	ask := func(code int, args ...string) string {
		cmd := exec.Command(s.bin, append(args, "--state-dir", copied)...)
		output, _ := cmd.CombinedOutput()
		require.Equal(t, code, cmd.ProcessState.ExitCode(), "%s", output)
		return string(output)
	}
	require.Regexp(t, `(?m)^dial +4242 .* high limit`, ask(0, "status", "--at", stamp(surge)))
	require.Regexp(t, `(?m)^dial +10 `, ask(0, "status", "--at", stamp(calm)))
	require.Regexp(t, `(?m)^dial +4242 .* high limit`, ask(0, "top", "--at", stamp(surge)))
	require.Regexp(t, `(?m)^dial +high limit .* 4242 `, ask(0, "show", "--from", stamp(calm), "--all"))
	require.Contains(t, ask(1, "top"), "the daemon is not running")
	require.Contains(t, ask(2, "top", "--at", "2d"), "history begins at")
	require.Contains(t, ask(2, "status", "--at", "+1h"), "is still to come")
	require.Contains(t, ask(2, "show", "--from", "1h", "--to", "2h"), "must be later")
	var m lookback.Moment
	require.NoError(t, json.Unmarshal([]byte(ask(0, "top", "--json", "--at", stamp(surge))), &m))
	require.True(t, m.Time.Equal(surge))
	require.NotEmpty(t, m.Processes)
}
