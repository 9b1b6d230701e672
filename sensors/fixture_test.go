package sensors

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"homeostat/internal/series"

	"github.com/stretchr/testify/require"
)

// fixture is a host made of files in a temporary folder, whose clock gains a second a sample.
type fixture struct {
	testing.TB
	root    string
	host    *Host
	seconds atomic.Int64
}

func newFixture(t testing.TB, measures ...Measure) *fixture {
	f := &fixture{TB: t, root: t.TempDir()}
	f.host = newHost(t, f.settings(measures...))
	return f
}

func (f *fixture) settings(measures ...Measure) Settings {
	return Settings{Root: f.root, Measures: measures, Now: func() time.Time { return time.Unix(1e9+f.seconds.Load(), 0) }}
}

func (f *fixture) write(name, text string) { write(f, filepath.Join(f.root, name), text) }

func (f *fixture) sample() result {
	f.seconds.Add(1)
	return sample(f, f.host, time.Minute)
}

func write(t testing.TB, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func newHost(t testing.TB, settings Settings) *Host {
	host, err := New(settings)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	return host
}

type result struct {
	Sample
	t testing.TB
}

func sample(t testing.TB, host *Host, budget time.Duration) result {
	ctx, cancel := context.WithTimeout(t.Context(), budget)
	defer cancel()
	taken := host.Sample(ctx)
	taken.Readings = slices.Clone(taken.Readings)
	return result{taken, t}
}

func (r result) find(name string) (series.Reading, bool) {
	if i := slices.IndexFunc(r.Readings, func(each series.Reading) bool { return each.Name == name }); i >= 0 {
		return r.Readings[i], true
	}
	return series.Reading{}, false
}

func (r result) value(name string) float64 {
	r.t.Helper()
	reading, _ := r.find(name)
	require.True(r.t, reading.Known, "%s has no value: %+v", name, r.Health)
	return reading.Value
}

func (r result) is(name string, want float64) {
	r.t.Helper()
	require.InDelta(r.t, want, r.value(name), 1e-6, name)
}

func (r result) unknown(name string) {
	r.t.Helper()
	reading, present := r.find(name)
	require.True(r.t, present, "%s is absent", name)
	require.False(r.t, reading.Known, "%s is %v", name, reading.Value)
}

func (r result) absent(name string) {
	r.t.Helper()
	_, present := r.find(name)
	require.False(r.t, present, "%s is present", name)
}

func (r result) health(sensor string) series.Health {
	r.t.Helper()
	i := slices.IndexFunc(r.Health, func(each series.Health) bool { return each.Sensor == sensor })
	require.GreaterOrEqual(r.t, i, 0, "no sensor %q", sensor)
	return r.Health[i]
}
