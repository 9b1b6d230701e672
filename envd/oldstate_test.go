package envd

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/oldstate"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
)

const oldStateLink = "http://127.0.0.1:8080/?token=THROWAWAYTESTTOKENNOTSECRET"

var (
	oldStateFuture = time.Date(2098, 1, 1, 0, 0, 0, 0, time.UTC)
	oldStateScope  = silence.Scope{Observables: []string{"x"}}
)

// oldStateSettings name a webhook, which takes the alerts that accept agrees to.
func oldStateSettings(t *testing.T, accept func(body string) bool) string {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !accept(string(body)) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(hook.Close)
	return fmt.Sprintf("[webhook]\nurl = %q\n[observable.x]\nlimit_above = 500\n", hook.URL)
}

func TestOldStateOpensWhole(t *testing.T) {
	oldstate.Each(t, oldstate.Daemon, func(t *testing.T, old oldstate.State) {
		for _, dir := range []string{old.Run, old.Daemon} {
			last, err := feed.Read(dir)
			require.NoError(t, err)
			require.Len(t, last.Observables, 1)
			assert.Equal(t, feed.Anomalous, last.Observables[0].Level)
		}
		alerts := make(chan string, 10)
		s := &simulation{t: t, root: old.Root, interval: 10 * time.Minute, clock: old.Written, boot: monday.Add(-day)}
		s.writeSettings(oldStateSettings(t, func(body string) bool { alerts <- body; return true }))
		s.start()
		defer s.stop()

		const samples, forgotten = 448, 6
		next := monday
		s.scan(oldStateFuture, func(name string, at time.Time, value float64) {
			level := map[bool]float64{true: 100, false: 900}[at.Before(old.Written.Add(-4*s.interval))]
			require.Equal(t, fmt.Sprint("x", next, level+float64(next.Unix()/60*7919%5-2)), fmt.Sprint(name, at.UTC(), value))
			next = next.Add(s.interval)
		})
		assert.Equal(t, monday.Add(samples*s.interval), next)
		assert.Equal(t, series.Periods{{From: monday.Add(day), To: monday.Add(day + time.Hour), Observables: []string{"x"}, Reason: "forgotten"}},
			s.overview().Periods)
		assert.Equal(t, map[string]string{"/srv/old": "srv_old_2"}, s.archive.Names())

		link, err := query.Link(old.Dirs)
		require.NoError(t, err)
		assert.Equal(t, oldStateLink, link)
		silences, err := query.Silences{Dirs: old.Dirs}.List(s.clock)
		require.NoError(t, err)
		require.Len(t, silences, 1)
		assert.Equal(t, "new disks", silences[0].Reason)
		assert.Equal(t, oldStateScope, silences[0].Scope)
		incidents := s.kept()
		require.Len(t, incidents, 1)
		assert.Equal(t, "x high", incidents[0].Observable+" "+incidents[0].Direction)
		assert.InDelta(t, 900, incidents[0].Peak.Value, 2)

		open, err := query.Silences{Dirs: old.Dirs}.OpenIncidents(s.clock)
		require.NoError(t, err)
		require.Len(t, open, 1)
		for _, id := range []string{open[0].Incident, incidents[0].ID} {
			shown, err := query.Show(t.Context(), query.ShowOptions{Options: query.Options{Dirs: s.dirs, Config: s.config, Logf: t.Errorf}}, query.Status{}, id)
			require.NoError(t, err, id)
			assert.Equal(t, incidents[0].ID, shown[0].Episode.ID)
		}

		s.x(100, 1)
		assert.Contains(t, s.classes(), "x_high_anomalous", "it is held")
		assert.EqualValues(t, samples-forgotten+1, s.observable("x").Samples)
		assert.NotRegexp(t, "start:|damaged|unreadable", strings.Join(s.log, "\n"))
		assert.Contains(t, s.log, "model: rebuilt", "models of another version are rebuilt from history")
		testenv.Eventually(t, "the alert that waited", func() bool { return len(alerts) > 0 })
		assert.Contains(t, <-alerts, `"kind":"opened"`)

		s.clock = oldStateFuture.Add(time.Hour)
		s.x(100, 1)
		assert.Equal(t, samples+1+3+1, s.stored(), "what was in future/ returns")
		assert.NoDirExists(t, old.Daemon+"/damaged")
	})
}
