package envd

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"homeostat/envd/config"
	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/store"
	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/learn"
	"homeostat/sensors"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

// simulation is the real daemon on a real folder, with a scripted host and clock.
type simulation struct {
	*daemon
	t         testing.TB
	root      string
	interval  time.Duration
	clock     time.Time
	boot      time.Time
	readings  []series.Reading
	health    []series.Health
	processes []series.Process
	names     map[string]string
	log       []string
	clients   []*query.Archive
}

func simulate(t testing.TB, interval time.Duration, settings string) *simulation {
	s := &simulation{t: t, root: t.TempDir(), interval: interval, clock: monday, boot: monday.Add(-day)}
	require.NoError(t, statedir.Under(s.root).MakeForDaemon())
	s.writeSettings(settings)
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *simulation) Sample(context.Context) sensors.Sample {
	return sensors.Sample{Readings: slices.Clone(s.readings), Health: s.health, Processes: s.processes}
}
func (s *simulation) Reconfigure(sensors.Settings) error { return nil }
func (s *simulation) Names() map[string]string           { return s.names }
func (s *simulation) BootTime() (time.Time, bool)        { return s.boot, true }
func (s *simulation) Close() error                       { return nil }

func (s *simulation) writeSettings(text string) {
	if !strings.Contains(text, "timezone") {
		text = "timezone = 'UTC'\n" + text
	}
	require.NoError(s.t, os.WriteFile(filepath.Join(s.root, "envd.toml"), []byte(text), 0o600))
}

func (s *simulation) options() Options {
	settings, err := config.Load(config.Flags{Path: filepath.Join(s.root, "envd.toml"), Interval: s.interval})
	require.NoError(s.t, err)
	return Options{Dirs: statedir.Under(s.root), Config: settings, Logf: func(format string, args ...any) { s.log = append(s.log, fmt.Sprintf(format, args...)) }}
}

func (s *simulation) scripted() world {
	w := realWorld()
	w.now, w.newHost = func() time.Time { return s.clock }, func(sensors.Settings) (host, error) { return s, nil }
	return w
}

func (s *simulation) start() {
	var err error
	s.daemon, err = open(s.options(), s.scripted())
	require.NoError(s.t, err)
	require.NoError(s.t, s.control.Listen())
	s.archive.Patience = time.Hour // A rebuild ends within the sample that starts it, however slow the machine.
}

// query reaches the daemon as a command would, between two samples.
func (s *simulation) query() *query.Archive {
	for _, earlier := range s.clients {
		require.NoError(s.t, earlier.Close())
	}
	a, err := query.Open(s.t.Context(), query.Options{Dirs: s.dirs, Config: s.config, Logf: s.t.Logf})
	require.NoError(s.t, err)
	s.clients = []*query.Archive{a}
	return a
}

func (s *simulation) overview() archive.Overview {
	o, err := s.archive.Overview()
	require.NoError(s.t, err)
	return o
}

// alter changes the state folder while the daemon is down after a crash.
func (s *simulation) alter(change func(*store.Folder)) {
	s.crash()
	folder, err := store.Lock(s.dirs.Daemon)
	require.NoError(s.t, err)
	change(folder)
	require.NoError(s.t, folder.Close())
}

func (s *simulation) damaged() int {
	entries, _ := os.ReadDir(filepath.Join(s.dirs.Daemon, "damaged"))
	return len(entries)
}

func (s *simulation) stop() { require.NoError(s.t, s.close()) }

// crash releases the daemon's files and saves nothing.
func (s *simulation) crash() {
	s.control.Close()
	s.alerts.box.Close()
	require.NoError(s.t, s.archive.Close())
}

// sample takes one round of values, and moves the clock on.
func (s *simulation) sample(values map[string]float64) {
	s.readings = nil
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s.readings = append(s.readings, series.Reading{Observable: series.Observable{Name: name, MinChange: 5}, Value: values[name], Known: true})
	}
	s.tick()
}

func (s *simulation) tick() {
	s.step(s.t.Context())
	s.clock = s.clock.Add(s.interval)
}

// x takes count samples of the observable x, within 2 of level.
func (s *simulation) x(level float64, count int) {
	for range count {
		s.sample(map[string]float64{"x": level + wobble(s.clock)})
	}
}

func wobble(t time.Time) float64 { return float64(t.Unix()/60*7919%5 - 2) }

// rebuilt takes the samples that start a rebuild and put it in place.
func (s *simulation) rebuilt() {
	s.x(100, 2)
	require.Empty(s.t, s.notice("model"))
}

// status is what a reader sees just after the latest sample.
func (s *simulation) status() query.Status {
	status, err := query.ReadStatus(s.dirs, s.feed.latest.Time)
	require.NoError(s.t, err)
	return status
}

func (s *simulation) classes() []string { return s.status().Classes }

func (s *simulation) observable(name string) feed.Observable {
	all := s.status().Observables
	i := slices.IndexFunc(all, func(o feed.Observable) bool { return o.Name == name })
	require.GreaterOrEqual(s.t, i, 0, name)
	return all[i]
}

func (s *simulation) notice(source string) string {
	for _, n := range s.status().Notices {
		if n.Source == source {
			return n.Text
		}
	}
	return ""
}

// scan visits the stored samples up to a time, or with a zero one all.
func (s *simulation) scan(through time.Time, visit func(name string, at time.Time, value float64)) {
	require.NoError(s.t, s.archive.Read(s.t.Context(), nil, time.Time{}, through, func(page archive.Page) error {
		for _, h := range page.Series {
			for i, t := range h.Times {
				visit(h.Name, time.UnixMilli(t), h.Values[i])
			}
		}
		return nil
	}))
}

func (s *simulation) stored() (count int) {
	s.scan(time.Time{}, func(string, time.Time, float64) { count++ })
	return count
}

func (s *simulation) modelOf(name string) []byte {
	state, err := s.archive.Model(name)
	require.NoError(s.t, err)
	return state
}

func (s *simulation) modelOfX() []byte { return s.modelOf("x") }

func (s *simulation) expectX(at time.Time) learn.Band {
	bands, err := s.archive.Expect("x", []time.Time{at})
	require.NoError(s.t, err)
	return bands[0]
}

// skipCheckpoints spares a simulation of weeks a write to disk at every other sample.
func (s *simulation) skipCheckpoints() {
	s.archive.CheckpointEvery, s.feed.untilCopy = 1000*day, 1000*day
}

// defined lists the observables that have a model.
func (s *simulation) defined() (names []string) {
	for _, o := range s.overview().Observables {
		if bands, _ := s.archive.Expect(o.Name, []time.Time{s.clock}); len(bands) > 0 {
			names = append(names, o.Name)
		}
	}
	return names
}
