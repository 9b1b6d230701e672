//go:build soak && linux

package envd

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/datasets"
	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/soaktest"
)

var yearInterval = flag.Duration("interval", 20*time.Minute, "time between the samples of the simulated year")

const week = 7 * day

// year drives the daemon's real loop, with its socket, page and senders, by a scripted clock and host.
type year struct {
	*simulation
	weather  *datasets.Host
	services *cgroupHost
	// truth is the real time, and skew how far the host's clock is ahead of it.
	start, truth time.Time
	skew         time.Duration

	ticks    chan time.Time
	reloads  chan os.Signal
	between  func(job func())
	shutDown func()

	hookDown atomic.Bool
	alerts   atomic.Int64
	samples  int
}

func newYear(t *testing.T) *year {
	zone, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	y := &year{start: time.Date(2026, 1, 5, 0, 0, 0, 0, zone), ticks: make(chan time.Time), reloads: make(chan os.Signal)}
	y.simulation = &simulation{t: t, root: soaktest.Tmpfs(t, "size=1g"), interval: *yearInterval, boot: y.start.Add(-day)}
	var incidents []datasets.Incident
	for n := 2; n < 52; n += 2 {
		from := y.start.AddDate(0, 0, 7*n)
		incidents = append(incidents, datasets.PlanIncidents(uint64(n), from, from.Add(week))...)
	}
	y.weather = datasets.NewHost(datasets.HostOptions{Seed: 1, Start: y.start, Interval: y.interval, Zone: zone, Incidents: incidents})
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if y.hookDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			y.alerts.Add(1)
		}
	}))
	t.Cleanup(hook.Close)
	y.writeSettings(fmt.Sprintf("timezone = 'Europe/Berlin'\n[webhook]\nurl = %q\n[[maintenance]]\nwhen = 'Sunday.Hr02'\npause_learning = true", hook.URL))
	require.NoError(t, statedir.Under(y.root).MakeForDaemon())
	y.services = newCgroupHost(t, statedir.Under(y.root).Daemon, func() time.Time { return y.clock })
	y.services.write("usr/lib/systemd/system/backup.service", "Type=oneshot\n")
	y.services.start(unitCgroup("web"), "nginx")
	y.advance()
	y.powerOn()
	return y
}

func (y *year) powerOn() {
	started, ended, jobs := make(chan struct{}), make(chan error), make(chan func())
	o, w := y.options(), y.scripted()
	o.Reload, o.Logf, o.Started = y.reloads, func(string, ...any) {}, func(query.Status) { close(started) }
	// A job runs in the loop, when the sample under way has ended.
	w.jobs, y.between = jobs, func(job func()) {
		jobs <- job
		jobs <- func() {}
	}
	var err error
	y.daemon, err = open(o, w)
	require.NoError(y.t, err)
	y.archive.CheckpointEvery = 6 * time.Hour // At the real pace they would take most of the time.
	y.newTicker = func(time.Duration) *time.Ticker {
		ticker := time.NewTicker(day)
		ticker.C = y.ticks
		return ticker
	}
	ctx, cancel := context.WithCancel(y.t.Context())
	go func() { ended <- y.serve(ctx, o) }()
	<-started
	y.shutDown = func() {
		cancel()
		require.NoError(y.t, <-ended)
	}
}

// advance moves the world on by one interval, and measures it.
func (y *year) advance() {
	y.move()
	found := y.services.sample()
	y.readings, y.health, y.processes = append(y.readings, found.Readings...), append(y.health, found.Health...), found.Processes
}

// move gives each day a mount that is never seen again, and every tenth a sensor that fails for hours.
func (y *year) move() {
	var values []float64
	before := y.truth
	if y.truth, values = y.weather.Next(); y.truth.Hour() != before.Hour() {
		y.services.churn(y.truth)
	}
	y.clock, y.readings, y.health = y.truth.Add(y.skew), y.readings[:0], nil
	for i, name := range y.weather.Names() {
		y.readings = append(y.readings, series.Observable{Name: name, MinChange: 5}.Is(values[i]))
	}
	if y.truth.Hour() < 6 {
		y.readings = append(y.readings, series.Observable{Name: fmt.Sprint("diskfree_job", y.truth.YearDay())}.Is(50))
		if y.truth.YearDay()%10 == 0 {
			y.readings[0].Known, y.health = false, []series.Health{{Sensor: "processes", Problem: "no answer in time"}}
		}
	}
}

func (y *year) skip(length time.Duration) {
	for range length / y.interval {
		y.move()
	}
}

func (y *year) liveUntil(end time.Time) {
	for y.truth.Before(end) {
		y.between(y.advance)
		y.ticks <- time.Time{}
		y.samples++
	}
}

func (y *year) reboot(outage time.Duration) {
	y.shutDown()
	require.NoError(y.t, os.RemoveAll(y.dirs.Run))
	require.NoError(y.t, y.dirs.MakeForDaemon())
	y.skip(outage)
	y.services.restartSensors()
	y.advance()
	y.boot = y.clock.Add(-time.Minute)
	y.powerOn()
}

// misdate sets the clock wrong for a while.
func (y *year) misdate(skew, length time.Duration) {
	y.between(func() { y.skew = skew })
	y.liveUntil(y.truth.Add(length))
	y.between(func() { y.skew = 0 })
}

// mishap is that of a week. From week 14 on there is no restart, which would hide a leak.
func (y *year) mishap(n int) {
	switch {
	case n < 14 && n%2 == 1:
		y.reboot(time.Duration(n*n) * time.Hour / 2)
	case n%12 == 2:
		y.misdate(-6*time.Hour, day)
	case n%12 == 4:
		y.misdate(72*365*day, time.Hour)
	case n%12 == 6:
		y.between(func() { y.skip(3 * day) }) // The machine is suspended.
	case n%12 == 8:
		y.misdate(-56*365*day, time.Hour)
	case n%12 == 10:
		y.misdate(40*time.Minute, day)
	}
	y.hookDown.Store(n%8 == 2)
}

// visit does what a user and a scraper would, and looks back.
func (y *year) visit() {
	y.reloads <- syscall.SIGHUP
	link, err := query.Link(y.dirs)
	require.NoError(y.t, err)
	site, token, _ := strings.Cut(link, "/?token=")
	for _, path := range []string{"/metrics", "/api/now"} {
		request, err := http.NewRequestWithContext(y.t.Context(), http.MethodGet, site+path, nil)
		require.NoError(y.t, err)
		request.Close = true
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(y.t, err)
		_, err = io.Copy(io.Discard, response.Body)
		require.NoError(y.t, err)
		require.NoError(y.t, response.Body.Close())
		require.Equal(y.t, http.StatusOK, response.StatusCode, path)
	}
	archive, err := query.Open(y.t.Context(), query.Options{Dirs: y.dirs, Config: y.config, Logf: y.t.Logf})
	require.NoError(y.t, err)
	stored, err := archive.Export(y.t.Context(), io.Discard, []string{"loadavg"}, query.Range{From: y.truth.Add(-day), To: y.truth})
	require.NoError(y.t, err)
	require.NoError(y.t, archive.Close())
	require.EqualValues(y.t, day/y.interval, stored, "the day before %v is stored whole", y.truth)

	span := y.simulation.between(y.truth.Add(-day), y.truth)
	require.EqualValues(y.t, stored, span.Judged, "and so are its verdicts")
	require.True(y.t, slices.ContainsFunc(span.Changes, func(c lookback.Change) bool { return c.Text == "shop restarted" }), "%v", span.Changes)
	shop := func(p lookback.Process) bool { return p.Service == "shop" && p.Usual != nil }
	require.True(y.t, slices.ContainsFunc(y.at(y.truth).Processes, shop), "a container that is deployed daily has its usual")
	oldest, _ := y.archive.Bounds()
	require.True(y.t, y.at(oldest).Judged, "verdicts are kept as long as history")
}
