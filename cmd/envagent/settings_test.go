package main

import (
	"bufio"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

func TestSyslogOptionLogsRepairsAndNothingElse(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	t.Setenv("HOMEOSTAT_SYSLOG_SOCKET", s.top+"/log")
	syslog, err := net.ListenPacket("unixgram", s.top+"/log")
	require.NoError(t, err)
	defer syslog.Close()
	s.setPolicy("control: actionsequence = ( directories ) directories: ROOT/dry syslog=true")
	s.run("-n")
	s.setPolicy("control: actionsequence = ( directories ) directories: ROOT/silent  ROOT syslog=true  ROOT/told syslog=true")
	s.run()
	require.NoError(t, syslog.SetDeadline(time.Now().Add(time.Minute)))
	entry := make([]byte, 4096)
	n, _, err := syslog.ReadFrom(entry)
	require.NoError(t, err)
	assert.Regexp(t, `^<13>.*: repaired: .*/told: create folder`, string(entry[:n]))
}

func TestSplayTimeDelaysTheRun(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	s.setPolicy("control: SplayTime = ( 5000000 ) actionsequence = ( directories ) directories: ROOT/made")
	agent := s.command("--no-splay=false", "-v")
	stderr, err := agent.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, agent.Start())
	lines := bufio.NewScanner(stderr)
	require.True(t, lines.Scan())
	assert.Contains(t, lines.Text(), "for SplayTime")
	require.NoError(t, agent.Process.Signal(syscall.SIGTERM))
	require.Error(t, agent.Wait())
	assert.NoDirExists(t, s.root+"/made")

	s.run()
	_, err = os.Stat(s.root + "/made")
	assert.NoError(t, err, "-q skips the delay")
}
