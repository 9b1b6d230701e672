//go:build soak && linux

package envd

import (
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/web"
	"homeostat/envd/query"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/oldstate"
	"homeostat/internal/series"
	"homeostat/internal/testutil/soaktest"
	"homeostat/sensors"
)

// TestWriteState makes the folder that TestOldStateOpensWhole reads.
func TestWriteState(t *testing.T) {
	if !soaktest.Isolated(t) { // The ports are then only its own.
		return
	}
	s := simulate(t, 10*time.Minute, oldStateSettings(t, func(string) bool { return false }))
	s.processes = []series.Process{oldStateProcess}
	s.x(100, 3*144)
	_, err := s.query().Forget(t.Context(), []string{"x"}, query.Range{From: monday.Add(day), To: monday.Add(day + time.Hour)})
	require.NoError(t, err)
	s.x(100, 2)

	present := s.clock
	s.clock = oldStateFuture
	s.x(100, 3)
	s.clock = present
	s.x(100, 10)

	s.names = map[string]string{"/srv/old": "srv_old_2"}
	require.NoError(t, repairs.Publish(s.dirs.Run, s.clock, []repairs.Repair{{Time: s.clock, Run: s.clock, What: "copy /etc/app", Rule: "cf:3"}}))
	for range 4 {
		flood := &series.Sources{Events: 900, Distinct: 1, Addresses: []series.AddressCount{{Key: netip.MustParseAddr(oldStateAddress), Count: 900}}}
		s.readings = []series.Reading{series.Observable{Name: "x", MinChange: 5}.From(900+wobble(s.clock), flood)}
		s.tick()
		action := repairs.Action{Time: present, Incidents: []string{s.feed.latest.Host.Incident}, What: "run /bin/block", Rule: "cf:9", Outcome: repairs.Uncured}
		require.NoError(t, repairs.PublishActions(s.dirs.Run, []repairs.Action{action}))
	}
	_, _, err = query.Silences{Dirs: s.dirs}.Add(query.Silence{Since: s.clock, Until: s.clock.Add(day), Reason: "new disks", Scope: oldStateScope})
	require.NoError(t, err)
	require.NoError(t, web.SaveLink(s.dirs.Daemon, oldStateLink))
	s.stop()
	writeSensorsState(t, s.dirs.Daemon, s.clock)

	require.NoError(t, os.RemoveAll(s.dirs.Daemon+"/reserve")) // A megabyte of filler.
	require.NoError(t, os.Rename(s.root+"/envd.toml", t.TempDir()+"/envd.toml"))
	oldstate.Save(t, oldstate.Daemon, s.root, s.clock)
	s.writeSettings("")
	s.start()
}

// writeSensorsState has the real sensors find two services and a port.
func writeSensorsState(t *testing.T, daemonDir string, now time.Time) {
	services := newCgroupHost(t, daemonDir, func() time.Time { return now })
	services.start(unitCgroup("web"), "nginx")
	services.deploy("shop-db", "postgres")
	services.sample()
	require.NoError(t, services.sensors.Close())

	listener, err := net.Listen("tcp", "127.0.0.1:4444")
	require.NoError(t, err)
	defer listener.Close()
	live, err := sensors.New(sensors.Settings{StateDir: daemonDir, Off: []string{"svc_*"}, Packets: sensors.Packets{Off: true}})
	require.NoError(t, err)
	live.Sample(t.Context())
	require.NoError(t, live.Close())
}
