//go:build soak && linux

package envd

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/web"
	"homeostat/envd/query"
	"homeostat/internal/oldstate"
)

// TestWriteState makes the folder that TestOldStateOpensWhole reads.
func TestWriteState(t *testing.T) {
	s := simulate(t, 10*time.Minute, oldStateSettings(t, func(string) bool { return false }))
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
	s.x(900, 4)
	_, _, err = query.Silences{Dirs: s.dirs}.Add(query.Silence{Since: s.clock, Until: s.clock.Add(day), Reason: "new disks", Scope: oldStateScope})
	require.NoError(t, err)
	require.NoError(t, web.SaveLink(s.dirs.Daemon, oldStateLink))
	s.stop()

	require.NoError(t, os.RemoveAll(s.dirs.Daemon+"/reserve")) // A megabyte of filler.
	require.NoError(t, os.Rename(s.root+"/envd.toml", t.TempDir()+"/envd.toml"))
	oldstate.Save(t, oldstate.Daemon, s.root, s.clock)
	s.writeSettings("")
	s.start()
}
