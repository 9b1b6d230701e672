package apply_test

import (
	"net"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/apply"
	"homeostat/agent/internal/plan"
)

func TestALogEntryIsOneBoundedLine(t *testing.T) {
	socket := t.TempDir() + "/log"
	t.Setenv("HOMEOSTAT_SYSLOG_SOCKET", socket)
	syslog, err := net.ListenPacket("unixgram", socket)
	require.NoError(t, err)
	defer syslog.Close()
	applier := apply.Applier{Now: func() time.Time { return time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC) }}
	logged := func(entry plan.Log) string {
		require.NoError(t, applier.Apply(t.Context(), []plan.Change{entry}).Err)
		packet := make([]byte, 1<<16)
		n, _, err := syslog.ReadFrom(packet)
		require.NoError(t, err)
		return string(packet[:n])
	}
	assert.Regexp(t, `^<11>Mar  2 12:00:00 envagent\[\d+\]: 100%s\\\w+<0>forged\\x1b\n$`, logged(plan.Log{Priority: "err", Text: "100%s\n<0>forged\x1b"}))

	long := logged(plan.Log{Priority: "info", Facility: "local3", Text: strings.Repeat("€", 5000)})
	assert.Regexp(t, `^<158>.*€\.\.\.\n$`, long)
	assert.Less(t, len(long), 2048)
	assert.True(t, utf8.ValidString(long))
}
