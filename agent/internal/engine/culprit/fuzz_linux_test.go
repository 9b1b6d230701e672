package culprit

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/agent/internal/rule"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// FuzzSuspects checks that, whatever the daemon's file holds, a culprit's values are plain words.
func FuzzSuspects(f *testing.F) {
	ranking := `{"time":"2026-03-02T12:00:00Z","excess":10,"top":[{"name":"%s","excess":%d,"processes":[{"pid":7,"started":9}]},{"name":"::1","excess":4}]}`
	f.Add(fmt.Appendf(nil, `{"version":1,"observables":{"x":{"addresses":`+ranking+`,"units":`+ranking+`,"processes":`+ranking+`}}}`, "192.0.2.1", 4, "a.service", 6, "sh", 6))
	dirs, now := statedir.Under(f.TempDir()), time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	require.NoError(f, dirs.MakeForDaemon())
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(evidence.PresentFile(dirs.Daemon).Path, data, 0o600))
		e := Read(dirs, feed.Feed{Time: now, IntervalSeconds: 60})
		for _, name := range []rule.CulpritVariable{"culprit_address_x", "culprit_unit_x", "culprit_pids_x"} {
			if c, err := e.Find(name, []string{"192.0.2.2"}, now); err == nil {
				require.Regexp(t, `^[\w:.@\\,-]+$`, strings.Join(c.Values(), ","))
			}
		}
	})
}

func FuzzRoute(f *testing.F) {
	f.Add([]byte{8, 0, unix.RTA_GATEWAY, 0, 192, 0, 2, 1})
	f.Add([]byte{20, 0, unix.RTA_MULTIPATH, 0, 16, 0, 0, 0, 0, 0, 0, 0, 8, 0, unix.RTA_VIA, 0, 2, 0, 2, 1})
	f.Fuzz(func(t *testing.T, attributes []byte) {
		for _, gateway := range gatewaysIn(attributes) {
			require.True(t, bytes.Contains(attributes, gateway.AsSlice()))
		}
	})
}

// FuzzNeverBlame checks that no member is passed over in silence.
func FuzzNeverBlame(f *testing.F) {
	for _, member := range []string{"192.0.2.0/24", "::ffff:192.0.2.1", "pg*.service", "/usr/bin/[a"} {
		f.Add(member)
	}
	f.Fuzz(func(t *testing.T, member string) {
		p, problems := ReadProtection(statedir.Dirs{}, []rule.Value{{Text: member}})
		require.NotEqual(t, len(problems) > 0, len(p.networks)+len(p.units)+len(p.programs) > 0)
	})
}
