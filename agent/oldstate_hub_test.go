package agent_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent"
	"homeostat/agent/fleet"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/rollout"
	"homeostat/internal/oldstate"
	"homeostat/internal/state/statedir"
)

func TestOldStateKeepsTrust(t *testing.T) {
	back(t, oldstate.Hub, func(t *testing.T, old oldstate.State, _ func(string)) {
		web := old.Beside(t, oldstate.Web)
		for name, pair := range map[string][2]statedir.Dirs{"web": {web.Dirs, old.Dirs}, "hub": {old.Dirs, web.Dirs}} {
			key, err := identity.LoadKey(pair[0])
			require.NoError(t, err)
			peers, err := fleet.Keys{Dirs: pair[1]}.List()
			require.NoError(t, err)
			require.Len(t, peers, 1)
			assert.Equal(t, name+" "+string(key.Fingerprint), peers[0].Name+" "+peers[0].Fingerprint)
			assert.Equal(t, name == "hub", peers[0].Hub)
			assert.WithinDuration(t, time.Now(), peers[0].LastSeen, time.Hour)
		}
		tokens, err := identity.Open(old.Dirs).Tokens(time.Now())
		require.NoError(t, err)
		require.Len(t, tokens, 1)
		assert.Equal(t, "spare", tokens[0].Name)
	})
}

func TestOldStateKeepsTheFleet(t *testing.T) {
	back(t, oldstate.Hub, func(t *testing.T, old oldstate.State, warn func(string)) {
		hosts, err := fleet.Hosts(fleet.HostsOptions{Dirs: old.Dirs, Warn: warn}, nil)
		require.NoError(t, err)
		assert.Regexp(t, `web +failing,anomalous .* app keeps its old files`, hosts.Text())
		runs, err := fleet.History("web", agent.HistoryOptions{Dirs: old.Dirs, Warn: warn})
		require.NoError(t, err)
		assert.Equal(t, []string{"1 finished", "2 finished", "3 finished", "4 finished"}, endings(t, runs))
		reports, err := (&reports.Store{Dirs: old.Dirs}).Settings()
		require.NoError(t, err)
		assert.Equal(t, 150*time.Minute, reports.SilentAfter)

		latest, err := fleet.Rollouts{Dirs: old.Dirs, Warn: warn}.Status()
		require.NoError(t, err)
		assert.Equal(t, rollout.Aborted, latest.State)
		assert.Contains(t, latest.String(), "v2")
		log, err := fleet.RevisionLog(fleet.RevisionLogOptions{Dirs: old.Dirs, Warn: warn})
		require.NoError(t, err)
		assert.Regexp(t, `(?s)v1.*v2.*v1.*aborted by root`, log.Text(time.Now()))
	})
}

func TestOldStateServesItsRevision(t *testing.T) {
	back(t, oldstate.Hub, func(t *testing.T, old oldstate.State, _ func(string)) {
		store := &revision.Store{Dirs: old.Dirs}
		settings, err := store.Settings()
		require.NoError(t, err)
		assert.Equal(t, "/run/site/hub/repo", settings.Repository)

		settings.Repository = old.Root + "/gone"
		var warnings []string
		require.NoError(t, store.Start(t.Context(), settings, func(message string) { warnings = append(warnings, message) }))
		assert.Len(t, warnings, 1, "the repository is missing, but the revision's files pass for intact")
		folder, err := store.Folder("")
		require.NoError(t, err)
		stamp, found := revision.ReadStamp(folder)
		require.True(t, found)
		_, policy := onlyFile(t, folder+"/cfagent.conf")
		assert.Equal(t, "v1", stamp.Subject)
		assert.True(t, stamp.Has("cfagent.conf", policy))
	})
}
