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

	"homeostat/internal/feed"
	"homeostat/internal/statedir"
	"homeostat/sensors"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

// simulation is the real daemon on a real folder, with a scripted host and clock.
type simulation struct {
	*daemon
	t        testing.TB
	root     string
	interval time.Duration
	clock    time.Time
	boot     time.Time
	readings []sensors.Reading
	health   []sensors.Health
	log      []string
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
	return sensors.Sample{Readings: s.readings, Health: s.health}
}
func (s *simulation) Reconfigure(sensors.Settings) error { return nil }
func (s *simulation) Names() map[string]string           { return nil }
func (s *simulation) BootTime() (time.Time, bool)        { return s.boot, true }
func (s *simulation) Close() error                       { return nil }

func (s *simulation) writeSettings(text string) {
	if !strings.Contains(text, "timezone") {
		text = "timezone = 'UTC'\n" + text
	}
	require.NoError(s.t, os.WriteFile(filepath.Join(s.root, "envd.toml"), []byte(text), 0o600))
}

func (s *simulation) start() {
	settings, err := LoadSettings(filepath.Join(s.root, "envd.toml"), s.interval)
	require.NoError(s.t, err)
	logf := func(format string, args ...any) { s.log = append(s.log, fmt.Sprintf(format, args...)) }
	s.daemon, err = open(Options{Dirs: statedir.Under(s.root), Settings: settings, Logf: logf},
		func() time.Time { return s.clock }, func(sensors.Settings) (host, error) { return s, nil })
	require.NoError(s.t, err)
	s.patience = time.Hour // A rebuild ends within the sample that starts it, however slow the machine.
}

func (s *simulation) stop() { require.NoError(s.t, s.close()) }

// crash releases the daemon's files and saves nothing.
func (s *simulation) crash() {
	s.cancelRebuild()
	require.NoError(s.t, s.history.Close())
	require.NoError(s.t, s.folder.Close())
}

// sample takes one round of values, and moves the clock on.
func (s *simulation) sample(values map[string]float64) {
	s.readings = nil
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s.readings = append(s.readings, sensors.Reading{Observable: sensors.Observable{Name: name, MinChange: 5}, Value: values[name], Known: true})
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
		s.sample(map[string]float64{"x": level + float64(s.clock.Unix()/60*7919%5-2)})
	}
}

// rebuilt takes the samples that start a rebuild and put it in place.
func (s *simulation) rebuilt() {
	s.x(100, 2)
	require.Nil(s.t, s.rebuild)
}

// status is what a reader sees just after the latest sample.
func (s *simulation) status() Status {
	status, err := ReadStatus(s.dirs, s.published.Time)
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

func (s *simulation) stored() (count int) {
	require.NoError(s.t, s.history.Scan(time.Time{}, monday.AddDate(200, 0, 0), func(string, time.Time, float64) { count++ }))
	return count
}

func (s *simulation) modelOfX() []byte {
	state, err := s.series["x"].model.MarshalBinary()
	require.NoError(s.t, err)
	return state
}

// skipCheckpoints spares a simulation of weeks a write to disk at every other sample.
func (s *simulation) skipCheckpoints() { s.sinceCheckpoint, s.untilFeedCopy = -1000*day, 1000*day }
