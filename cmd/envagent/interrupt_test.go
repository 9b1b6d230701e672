package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// startHeld starts a run whose first command holds a pipe open. Reading the pipe ends when all that it started have.
func startHeld(t *testing.T) (s site, agent *exec.Cmd, report *strings.Builder, pipe *os.File) {
	s = newSite(t, testenv.Binary(t, "envagent"))
	require.NoError(t, syscall.Mkfifo(s.root+"/pipe", 0o600))
	s.setPolicy(`control: actionsequence = ( shellcommands directories ) n = ( 1:2 )
		shellcommands: "/bin/test -e ROOT/again || { sleep 0.2; echo $(n); sleep 300; } >ROOT/pipe"
		directories: ROOT/made`)
	agent, report = s.command(), new(strings.Builder)
	agent.Stdout = report
	require.NoError(t, agent.Start())
	pipe, err := os.Open(s.root + "/pipe")
	require.NoError(t, err)
	t.Cleanup(func() { _ = pipe.Close() })
	require.True(t, bufio.NewScanner(pipe).Scan())
	return s, agent, report, pipe
}

func TestInterruptEndsTheCommandAndSkipsTheRest(t *testing.T) {
	s, agent, output, pipe := startHeld(t)
	require.NoError(t, agent.Process.Signal(syscall.SIGTERM))
	require.Error(t, agent.Wait())
	assert.Equal(t, 1, agent.ProcessState.ExitCode())
	_, err := io.ReadAll(pipe)
	require.NoError(t, err)

	var report struct{ Rules []ruleOutcome }
	require.NoError(t, json.Unmarshal([]byte(output.String()), &report))
	require.Len(t, report.Rules, 3)
	assert.Equal(t, "failed", report.Rules[0].Outcome)
	for _, rule := range report.Rules[1:] {
		assert.Equal(t, "skipped: the run was interrupted", rule.Outcome+": "+rule.Reason)
	}

	writeFile(t, s.root+"/again", "")
	for _, rule := range s.run() {
		assert.Equal(t, "repaired", rule.Outcome, "no lock holds back %s", rule.Subject)
	}
}

func TestCommandDoesNotOutliveAKilledAgent(t *testing.T) {
	_, agent, _, pipe := startHeld(t)
	require.NoError(t, agent.Process.Kill())
	require.Error(t, agent.Wait())
	ended := make(chan struct{})
	go func() {
		_, _ = io.ReadAll(pipe)
		close(ended)
	}()
	testenv.Eventually(t, "the command to end", func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
}
