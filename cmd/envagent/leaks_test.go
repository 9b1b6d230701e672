package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/agent"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

// quotingPolicy has rules that meet the content of a private file in each way that a message could quote it.
const quotingPolicy = `
	control:
		actionsequence = ( shellcommands editfiles records services ) Syslog = ( on )
		secret = ( ReadFile(ROOT/secret,100) ) count = ( ExecResult(/bin/echo 42) )
	shellcommands: "/bin/echo $(secret)"  "/bin/ls /$(secret)"
	editfiles: { ROOT/public WarnIfNoSuchLine "$(secret)" } { ROOT/secret ExpandVariables }
	records: ROOT/public format=services assert="shop $(secret)/tcp"
	services: shop restart="/bin/true" check="/bin/cat ROOT/secret; exit 3" wait=1
	alerts: !nothing:: "$(count) of $(secret)" PrintFile(ROOT/secret,1)`

func newQuotingSite(t *testing.T) site {
	s := newSite(t, testenv.Binary(t, "envagent"))
	writeFile(t, s.root+"/public", "")
	require.NoError(t, os.WriteFile(s.root+"/secret", []byte("hunter2${hunter2}\n"), 0o600))
	s.setPolicy(quotingPolicy)
	return s
}

func TestWhatOthersCanReadQuotesNoFileOrCommand(t *testing.T) {
	t.Parallel()
	s := newQuotingSite(t)
	// A socket's path must be short.
	socket := filepath.Join(os.TempDir(), fmt.Sprint("envagent-log-", os.Getpid()))
	log, err := net.ListenPacket("unixgram", socket)
	require.NoError(t, err)
	defer os.Remove(socket)
	defer log.Close()
	logged := make(chan string)
	go func() {
		var all strings.Builder
		for line := make([]byte, 4096); !strings.Contains(all.String(), "printed a message"); {
			n, _, err := log.ReadFrom(line)
			if all.Write(line[:n]); err != nil {
				break
			}
		}
		logged <- all.String()
	}()
	run := s.command()
	run.Env = append(os.Environ(), "HOMEOSTAT_SYSLOG_SOCKET="+socket)
	own, _ := run.Output()
	assert.Contains(t, string(own), "hunter2")
	require.NoError(t, log.SetReadDeadline(time.Now().Add(10*time.Second)))

	lines := <-logged
	assert.NotContains(t, lines, "hunter2")
	for _, want := range []string{"repaired: /bin/echo", "failed: /bin/ls", "exit status 2", "wrong: " + s.root + "/public", "exit status 3", "42 of ..."} {
		assert.Contains(t, lines, want)
	}

	records, err := agent.History(agent.HistoryOptions{Dirs: statedir.Under(s.top + "/state")})
	require.NoError(t, err)
	sent, err := json.Marshal(records.Runs[0].Public())
	require.NoError(t, err)
	assert.NotContains(t, string(sent), "hunter2")
	assert.Contains(t, records.Text(true, true), "hunter2", "the host's own history keeps the detail")
	summary, err := os.ReadFile(s.top + "/state/run/repairs.json")
	require.NoError(t, err)
	assert.NotContains(t, string(summary), "hunter2")
}

func TestTheJournalIsOnlyToldWhereTheOutputLies(t *testing.T) {
	t.Parallel()
	s := newQuotingSite(t)
	journal, err := os.Create(s.top + "/journal")
	require.NoError(t, err)
	defer journal.Close()
	var stream unix.Stat_t
	require.NoError(t, unix.Fstat(int(journal.Fd()), &stream))
	cmd := exec.CommandContext(t.Context(), s.binary, "schedule", "--once", "-q", "--state-dir", s.top+"/state", "-f", s.top+"/policy.cf")
	cmd.Stdout, cmd.Stderr = journal, journal
	cmd.Env = append(os.Environ(), fmt.Sprintf("JOURNAL_STREAM=%d:%d", stream.Dev, stream.Ino), "HOMEOSTAT_SYSLOG_SOCKET="+s.top+"/none")
	require.Error(t, cmd.Run())
	logged, err := os.ReadFile(journal.Name())
	require.NoError(t, err)
	assert.NotContains(t, string(logged), "hunter2")
	assert.Contains(t, string(logged), "output in "+s.top+"/state/agent/outputs/")
}
