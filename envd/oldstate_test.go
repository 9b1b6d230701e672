package envd

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/oldstate"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
)

const (
	oldStateLink    = "http://127.0.0.1:8080/?token=THROWAWAYTESTTOKENNOTSECRET"
	oldStateAddress = "203.0.113.7"
)

var (
	oldStateFuture  = time.Date(2098, 1, 1, 0, 0, 0, 0, time.UTC)
	oldStateScope   = silence.Scope{Observables: []string{"x"}}
	oldStateProcess = series.Process{Command: "nginx", User: "www", Service: "web", Count: 3, PID: 77, Usage: series.Usage{CPU: 12.5, Memory: 1 << 20, IO: 512}}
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
			require.Equal(t, fmt.Sprint("x", next, level+wobble(next)), fmt.Sprint(name, at.UTC(), value))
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
		assert.Equal(t, old.Release() < 2, slices.Contains(s.log, "model: rebuilt"), "only models of another version are rebuilt from history")
		testenv.Eventually(t, "the alert that waited", func() bool { return len(alerts) > 0 })
		assert.Contains(t, <-alerts, `"kind":"opened"`)

		s.clock = oldStateFuture.Add(time.Hour)
		s.x(100, 1)
		assert.Equal(t, samples+1+3+1, s.stored(), "what was in future/ returns")
		assert.NoDirExists(t, old.Daemon+"/damaged")
	})
}

func TestOldStateLooksBack(t *testing.T) {
	oldstate.Each(t, oldstate.Daemon, func(t *testing.T, old oldstate.State) {
		past, began := lookback.Folder(old.Daemon), old.Written.Add(-40*time.Minute)
		m, err := past.At(t.Context(), old.Written)
		require.NoError(t, err)
		assert.InDelta(t, 900, *m.Observables[0].Value, 2)
		if old.Release() < 2 {
			assert.Equal(t, lookback.Unjudged, m.Observables[0].Level)
			return
		}
		assert.Equal(t, feed.Anomalous, m.Observables[0].Level)
		assert.InDelta(t, 100, *m.Observables[0].Expected, 5)
		assert.Equal(t, []lookback.Process{{Process: oldStateProcess, Usual: &oldStateProcess.Usage}}, m.Processes)

		span, err := past.Between(t.Context(), monday, old.Written)
		require.NoError(t, err)
		assert.Equal(t, 448, span.Judged)
		require.NotEmpty(t, span.Changes)
		assert.Equal(t, "the agent: copy /etc/app (cf:3)", span.Changes[len(span.Changes)-1].Text)
		require.Len(t, span.Incidents, 1)
		incident := span.Incidents[0]
		assert.True(t, incident.Start.Equal(began) && incident.End.IsZero())
		assert.Equal(t, m.Host.Incident, incident.ID)
		assert.Equal(t, "x", incident.Concerns[0].Name)

		actions, err := repairs.ReadActions(old.Run)
		require.NoError(t, err)
		require.Len(t, actions, 1)
		assert.Equal(t, "run /bin/block", actions[0].What)
		assert.Equal(t, actions, incident.Actions)
		present, err := evidence.PresentFile(old.Daemon).Read()
		require.NoError(t, err)
		assert.Equal(t, oldStateAddress, present.Observables["x"].Addresses.Top[0].Name)
	})
}
