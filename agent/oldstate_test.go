package agent_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent"
	"homeostat/agent/internal/action/services/undolog"
	"homeostat/agent/internal/engine/culprit"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/fleet/board"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/state"
	"homeostat/agent/internal/state/backup"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/oldstate"
)

// soak/site_setup_test.go tells what these hosts went through. Its paths are only names here.
const (
	oldSite   = "/run/site/web"
	oldPolicy = oldSite + "/inputs/cfagent.conf"
)

// back runs a test on each release's state, with the clock at the time of its writing.
func back(t *testing.T, part oldstate.Part, test func(t *testing.T, old oldstate.State, warn func(string))) {
	oldstate.Each(t, part, func(t *testing.T, old oldstate.State) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(old.Written))
			test(t, old, func(message string) { t.Error(message) })
		})
	})
}

func onlyFile(t *testing.T, pattern string) (path, content string) {
	paths, _ := filepath.Glob(pattern)
	require.Len(t, paths, 1, pattern)
	data, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	return paths[0], string(data)
}

func endings(t *testing.T, answer *agent.HistoryReport) (all []string) {
	assert.Contains(t, answer.Text(true, true), "/run/site/web/copy: create file with mode 0644")
	for _, r := range answer.Runs {
		all = append(all, fmt.Sprint(r.Sequence, " ", r.Ending))
	}
	return all
}

// A rule must also keep the name under which its lock, timer, trigger and incident are stored.
func TestOldStateHoldsRulesBack(t *testing.T) {
	back(t, oldstate.Web, func(t *testing.T, old oldstate.State, warn func(string)) {
		pause, err := agent.PauseStatusAt(old.Dirs, time.Now())
		require.NoError(t, err)
		assert.True(t, pause.Paused)
		assert.Equal(t, "moving house", pause.Reason)
		require.NoError(t, agent.Resume(old.Dirs))

		published, err := feed.Read(old.Run)
		require.NoError(t, err)
		require.NoError(t, feed.Write(old.Run, published)) // Its age also goes by the machine's uptime.
		live, err := (&revision.Store{Dirs: old.Beside(t, oldstate.Hub).Dirs}).Folder("")
		require.NoError(t, err)
		_, policy := onlyFile(t, live+"/cfagent.conf")
		require.NoError(t, state.SaveSnapshot(old.Dirs, state.Snapshot{Policy: oldPolicy, Files: map[string]string{oldPolicy: policy}}))
		var out strings.Builder
		_, err = agent.Run(t.Context(), agent.RunOptions{
			Snapshot: state.SnapshotPath(old.Dirs, oldPolicy), Dirs: old.Dirs, Defined: []string{"elsewhere"},
			Dry: true, Verbose: true, Out: &out, Warn: warn,
		})
		require.NoError(t, err)
		alarms, err := order.Timers{Dirs: old.Dirs, Warn: warn}.Alarms(state.PolicyID(oldPolicy), time.Now())
		require.NoError(t, err)
		require.Len(t, alarms, 1)
		for _, due := range alarms {
			assert.Contains(t, out.String(), "the timed rule ran: not due until "+due.Local().Format(time.DateTime))
		}
		for _, want := range []string{
			"the locked rule ran: ran .* ago", "the follow-up ran: ran .* ago",
			"the countermeasure ran: already ran for this incident", "kept: the class is remembered",
		} {
			assert.Regexp(t, want, out.String())
		}
	})
}

func TestOldStateKeepsHistory(t *testing.T) {
	back(t, oldstate.Web, func(t *testing.T, old oldstate.State, warn func(string)) {
		runs, err := agent.History(agent.HistoryOptions{Dirs: old.Dirs, Warn: warn})
		require.NoError(t, err)
		assert.Equal(t, []string{"1 finished", "2 finished", "3 finished", "4 finished", "0 killed"}, endings(t, runs))
		told, err := repairs.Read(old.Run)
		require.NoError(t, err)
		require.NotEmpty(t, told)
		assert.Equal(t, "scheduled.cf:7 run /bin/echo", told[0].Rule+" "+told[0].What)

		log := runlog.Log{Dirs: old.Dirs}
		next := runlog.Recorder{Log: log, Run: &report.Run{Policy: oldPolicy, Started: time.Now()}, Warn: warn}
		next.End(runlog.Interrupted, nil, time.Now())
		var last runlog.Record
		require.NoError(t, log.Read(func(r runlog.Record) { last = r }, func(err error) { t.Error(err) }))
		assert.EqualValues(t, 6, last.Sequence)
		require.Len(t, last.Wrong, 1, "what earlier runs found still stands")
		assert.Equal(t, "app", last.Wrong[0].Object)
	})
}

func TestOldStateKeepsUnfinishedWork(t *testing.T) {
	back(t, oldstate.Web, func(t *testing.T, old oldstate.State, warn func(string)) {
		sums, err := state.ReadChecksums(old.Dirs, oldSite+"/watched")
		require.NoError(t, err)
		assert.Equal(t, state.Checksums{oldSite + "/watched/file": fmt.Sprintf("%x", sha256.Sum256([]byte("as it was")))}, sums)

		app, err := undolog.Open(old.Dirs, safefs.FS{}, "app", true)
		require.NoError(t, err)
		require.NotNil(t, app.Refusal)
		assert.Equal(t, "the check gave exit status 1", app.Refusal.Reason)
		_, refused := onlyFile(t, app.RefusedFolder()+"/*")
		assert.Equal(t, "bad", refused)
		db, err := undolog.Open(old.Dirs, safefs.FS{}, "db", true)
		require.NoError(t, err)
		assert.True(t, db.RestartPending)
		require.Len(t, db.Files, 1)
		assert.Equal(t, oldSite+"/db.conf old", fmt.Sprintf("%s %s", db.Files[0].Path, db.Files[0].Content))

		good, err := state.ReadSnapshot(state.SnapshotPath(old.Dirs, oldSite+"/scheduled.cf"))
		require.NoError(t, err)
		assert.Contains(t, good.Files[good.Policy], "the scheduled policy ran")
		_, output := onlyFile(t, old.Agent+"/outputs/*")
		assert.Equal(t, "the scheduled policy ran\n", output)

		hub, err := identity.Open(old.Dirs).Find("hub")
		require.NoError(t, err)
		notices, err := board.For(old.Dirs, hub, warn).Messages(time.Now())
		require.NoError(t, err)
		require.Len(t, notices.Requests, 1)
		assert.Equal(t, "Reserve[small]", fmt.Sprint(notices.Requests[0].Method, notices.Requests[0].Arguments))

		path, _ := onlyFile(t, old.Agent+"/listing-*")
		listing, err := state.File[share.Listing]{Dirs: old.Dirs, Name: filepath.Base(path), Version: 1, MaxBytes: 1 << 20}.Read()
		require.NoError(t, err)
		require.Len(t, listing.Entries, 3)
		assert.EqualValues(t, "cfagent.conf", listing.Entries[2].Path)
	})
}

func TestOldStateKeepsCountermeasures(t *testing.T) {
	back(t, oldstate.Web, func(t *testing.T, old oldstate.State, warn func(string)) {
		old.Since(t, 2)
		status, err := agent.PauseStatusAt(old.Dirs, time.Now())
		require.NoError(t, err)
		require.Len(t, status.InForce, 1)
		assert.Equal(t, "203.0.113.9", status.InForce[0].Culprit)
		assert.WithinDuration(t, old.Written.Add(52*7*24*time.Hour), status.InForce[0].Until, time.Hour)
		var out strings.Builder
		require.NoError(t, agent.Lift(t.Context(), agent.UndoOptions{Dirs: old.Dirs, Dry: true, Out: &out, Warn: warn}, []string{"all"}))
		assert.Contains(t, out.String(), "run /bin/echo let in 203.0.113.9")

		told, err := repairs.ReadActions(old.Run)
		require.NoError(t, err)
		require.Len(t, told, 2)
		assert.Equal(t, "[gauge] 203.0.113.9", fmt.Sprint(told[1].Observables, " ", told[1].Culprit))

		seen := culprit.Read(old.Dirs, feed.Feed{Time: time.Now(), IntervalSeconds: 3600})
		found, err := seen.Find("culprit_address_gauge", nil, time.Now())
		require.NoError(t, err)
		assert.Equal(t, culprit.Culprit{Kind: "address", Name: "203.0.113.9", Handshake: true}, found)
	})
}

func TestOldStateKeepsBackupsAndComparisons(t *testing.T) {
	back(t, oldstate.Web, func(t *testing.T, old oldstate.State, warn func(string)) {
		old.Since(t, 2)
		runs, err := agent.History(agent.HistoryOptions{Dirs: old.Dirs, Warn: warn})
		require.NoError(t, err)
		items := (&backup.Repository{Dirs: old.Dirs, Run: runs.Runs[2].Started}).Items()
		require.Len(t, items, 1)
		assert.Equal(t, oldSite+"/kept 0644 replaced", fmt.Sprint(items[0].Path, " ", items[0].Mode, " ", items[0].Reason))
		_, content := onlyFile(t, items[0].At)
		assert.Equal(t, "one", content)
		kept, err := safefs.FS{}.Lstat(items[0].At)
		require.NoError(t, err)
		assert.True(t, items[0].Digest != "" && items[0].Intact(kept))

		path, _ := onlyFile(t, old.Agent+"/compared-*")
		sums, err := state.File[[]uint64]{Dirs: old.Dirs, Name: filepath.Base(path), Version: 1, MaxBytes: 1 << 20}.Read()
		require.NoError(t, err)
		assert.Len(t, sums, 1)
	})
}
