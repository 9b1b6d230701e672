package sockets

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/oldstate"
	"homeostat/sensors/internal/sensing"
)

func TestOldStateKnowsItsPorts(t *testing.T) {
	oldstate.Each(t, oldstate.Daemon, func(t *testing.T, old oldstate.State) {
		old.Since(t, 2)
		var s Listeners
		require.True(t, s.load(sensing.Round{StateDir: old.Daemon}, new(sensing.Report)))
		require.Equal(t, []service{{Port: 4444, Local: true}}, s.order)
	})
}

// FuzzKnownPorts wants any ports.json to be used, left alone, or reported and replaced.
func FuzzKnownPorts(f *testing.F) {
	f.Add(`{"version":1,"services":[{"port":22},{"program":"rpc","local":true},null]}`)
	f.Add(`{"version":2}`)
	f.Add(`{"version":1,"services":[{"port":65536}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		round := sensing.Round{StateDir: t.TempDir()}
		require.NoError(t, os.WriteFile(knownFile(round).Path, []byte(text), 0o600))
		var first, second Listeners
		var report sensing.Report
		loaded := first.load(round, &report)
		require.Equal(t, !loaded && first.leftAlone == nil, len(report.Problems) > 0)
		first.accept(service{Port: 1})
		if first.save(round, nil) != nil {
			require.Error(t, first.leftAlone)
			return
		}
		require.True(t, second.load(round, &report))
		require.Equal(t, first.order, second.order)
	})
}
