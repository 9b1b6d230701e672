package revision_test

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/revision/revisiontest"
	"homeostat/internal/state/statefile"
)

// friday is at noon.
var friday = time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)

func current(t *testing.T, store *revision.Store) revision.Selection {
	t.Helper()
	selection, err := store.Selection()
	require.NoError(t, err)
	return selection
}

func set(t *testing.T, hub *revisiontest.Hub, want revision.Selection, why revision.Why, now time.Time) revision.Selection {
	t.Helper()
	got, err := hub.Store.Set(t.Context(), want, why, now)
	require.NoError(t, err)
	return got
}

func TestPinsAndRollbacksAsTheServerSeesThem(t *testing.T) {
	hub := newHub(t)
	server := &revision.Store{Dirs: hub.Store.Dirs}
	expect := func(canary, other string) {
		t.Helper()
		assert.Equal(t, []string{canary, other}, []string{served(t, server, "canary", "cfagent.conf"), served(t, server, "web1", "cfagent.conf")})
	}
	for _, text := range []string{"one", "two", "three"} {
		hub.Switch(hub.Commit(policy(text)))
		expect(text, text)
	}
	set(t, hub, current(t, server).With(hub.Commit(policy("four")), "zulu", "canary"), revision.Why{}, friday)
	expect("four", "three")
	for _, text := range []string{"three", "two", "one"} {
		earlier, err := hub.Store.Earlier()
		require.NoError(t, err)
		set(t, hub, earlier, revision.Why{Back: true}, friday)
		expect(text, text)
	}
	_, err := hub.Store.Earlier()
	require.ErrorIs(t, err, revision.ErrNoEarlier)
}

func TestOfRivalChangesOneWins(t *testing.T) {
	hub := newHub(t)
	hub.Switch(hub.Commit(policy("one")))
	start, next := current(t, hub.Store), hub.Commit(policy("two"))
	errs := make([]error, 4)
	var rivals sync.WaitGroup
	for i := range errs {
		rivals.Go(func() {
			_, errs[i] = (&revision.Store{Dirs: hub.Store.Dirs}).Set(t.Context(), start.With(next, fmt.Sprint(i)), revision.Why{}, friday)
		})
	}
	rivals.Wait()
	assert.ElementsMatch(t, []error{nil, revision.ErrChangedMeanwhile, revision.ErrChangedMeanwhile, revision.ErrChangedMeanwhile}, errs)
	for i, err := range errs {
		assert.Equal(t, err == nil, served(t, hub.Store, fmt.Sprint(i), "cfagent.conf") == "two")
	}
}

func TestWindowsAndTheLog(t *testing.T) {
	hub := newHub(t, "Saturday.(Hr02|Hr03)", "Monday.Hr09.Min30_35")
	one, two := hub.Commit(policy("one")), hub.Commit(policy("two"))
	saturday := friday.Add(14 * time.Hour)
	_, err := hub.Store.Set(t.Context(), revision.Selection{Live: one}, revision.Why{By: "ops"}, friday)
	require.ErrorIs(t, err, revision.ErrOutsideWindow)
	require.ErrorContains(t, err, "the next opens on Saturday 2026-03-07 02:00 UTC")
	assert.Empty(t, current(t, hub.Store).Live)

	s := set(t, hub, revision.Selection{Live: one}, revision.Why{By: "ops", Force: true, Reason: "first\x1b[2J"}, friday.Add(time.Hour))
	s = set(t, hub, s, revision.Why{By: "ops"}, friday.Add(2*time.Hour)) // What changes nothing needs no window.
	s = set(t, hub, s.With(two, "canary"), revision.Why{By: "rollout", Force: true}, saturday)
	s = set(t, hub, s.Everywhere(two), revision.Why{By: "rollout"}, saturday.Add(2*time.Hour-time.Second))
	_, err = hub.Store.Set(t.Context(), s.Everywhere(one), revision.Why{By: "ops", Back: true}, saturday.Add(2*time.Hour))
	require.ErrorContains(t, err, "Monday 2026-03-09 09:30")

	log, err := hub.Store.Log()
	require.NoError(t, err)
	ask := func(q revision.Question) (text string) {
		for _, p := range revision.Periods(log, q) {
			text += p.Text(saturday)
		}
		return text
	}
	assert.Equal(t, fmt.Sprintf(`2026-03-06 12:00:00  refused      %.8[1]s Change 1
    by ops, outside the maintenance windows
2026-03-06 13:00:00  for 13h      %.8[1]s Change 1
    by ops, forced outside the maintenance windows: first\x1b[2J
2026-03-07 02:00:00  for 1h 59m   %.8[1]s Change 1
    but on canary: %.8[2]s Change 2
    by rollout
2026-03-07 03:59:59  until now    %.8[2]s Change 2
    by rollout
2026-03-07 04:00:00  refused      %.8[1]s Change 1
    rollback by ops, outside the maintenance windows
`, one, two), ask(revision.Question{}))
	at := saturday.Add(time.Hour)
	assert.Equal(t, fmt.Sprintf("2026-03-07 02:00:00  until now    %.8s Change 2\n    by rollout\n", two), ask(revision.Question{Host: "canary", Since: at, Until: at}))
	assert.Regexp(t, `^2026-03-06 13:00:00  for 14h 59m .* Change 1\n.*\n$`, ask(revision.Question{Host: "web1", Since: at, Until: at}))
	assert.Empty(t, ask(revision.Question{Until: friday.Add(-time.Second)}))
}

func TestADamagedLedgerIsSetAsideAndANewerOneKept(t *testing.T) {
	hub := newHub(t)
	commit := hub.Commit(policy("one"))
	path := hub.Store.Dirs.Agent + "/revisions.json"
	for _, damage := range []string{"", `{"version":1,"con`, `{"version":1,"content":{"current":{"live":"../.."}}}`} {
		require.NoError(t, os.WriteFile(path, []byte(damage), 0o600))
		_, err := hub.Store.Folder("web1")
		require.ErrorIs(t, err, statefile.ErrDamaged)
		set(t, hub, revision.Selection{Live: commit}, revision.Why{}, friday)
		assert.Equal(t, "one", served(t, hub.Store, "web1", "cfagent.conf"))
		kept, err := os.ReadFile(path + ".damaged")
		require.NoError(t, err)
		assert.Equal(t, damage, string(kept))
	}
	require.NoError(t, os.WriteFile(path, []byte(`{"version":2}`), 0o600))
	_, err := hub.Store.Set(t.Context(), revision.Selection{Live: commit}, revision.Why{}, friday)
	require.ErrorIs(t, err, statefile.ErrNewer)
}

func TestWindowsAreInTheServersZone(t *testing.T) {
	hub := newHub(t, "Hr21")
	settings, err := hub.Store.Settings()
	require.NoError(t, err)
	t.Setenv("TZ", ":Asia/Tokyo")
	settings.Zone = revision.LocalZone()
	require.NoError(t, hub.Store.Start(t.Context(), settings, func(string) {}))

	want := revision.Selection{Live: hub.Commit(policy("one"))}
	_, err = hub.Store.Set(t.Context(), want, revision.Why{}, friday.Add(9*time.Hour))
	require.ErrorContains(t, err, "Saturday 2026-03-07 21:00 JST")
	set(t, hub, want, revision.Why{}, friday)
}
