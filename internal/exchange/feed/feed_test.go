package feed

import (
	"io/fs"
	"math"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

var noon = time.Date(2025, 3, 3, 12, 0, 0, 0, time.UTC)

func sample() Feed {
	return Feed{Time: noon, IntervalSeconds: 60, Observables: []Observable{
		{Name: "cpu", Value: new(12.5), Expected: new(10.0), Classes: []Class{{Name: "cpu_normal"}}},
		{Name: "users", Classes: []Class{{Name: "users_high_dev2", Until: noon.Add(10 * time.Minute)}}},
	}}
}

func written(t *testing.T, f Feed) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, Write(dir, f))
	return dir
}

func TestHeldClassesOutliveTheFeedUntilTheyExpire(t *testing.T) {
	f := sample()
	assert.Equal(t, []string{"cpu_normal", EnvdFresh, "users_high_dev1", "users_high_dev2"}, f.Classes(noon.Add(3*time.Minute)))
	assert.Equal(t, []string{EnvdStale, "users_high_dev1", "users_high_dev2"}, f.Classes(noon.Add(181*time.Second)))
	assert.Equal(t, []string{EnvdStale}, f.Classes(noon.Add(10*time.Minute)))
	assert.Equal(t, map[string]string{"value_cpu": "12.5", "average_cpu": "10"}, f.Variables(noon))
	assert.Empty(t, f.Variables(noon.Add(time.Hour)))
}

func TestFreshnessLastsTenSecondsAtLeastAndEndsWithTheDaemon(t *testing.T) {
	f := Feed{Time: noon, IntervalSeconds: 0.1}
	assert.True(t, f.Fresh(noon.Add(10*time.Second)))
	assert.False(t, f.Fresh(noon.Add(11*time.Second)))
	f.Stopped = true
	assert.False(t, f.Fresh(noon))
	assert.Equal(t, []string{EnvdStale}, Feed{}.Classes(noon))
}

func TestLatestVerdictStandsBetweenSlowSamples(t *testing.T) {
	f := sample()
	f.IntervalSeconds = 3600
	f.Observables[0].Classes = []Class{{Name: "cpu_low_anomalous", Until: noon.Add(Hold)}}
	classes := f.Classes(noon.Add(50 * time.Minute))
	assert.Subset(t, classes, []string{AnyAnomalous, "cpu_low_anomaly", "cpu_low_dev3"})
	assert.NotContains(t, classes, "users_high_dev2")
}

func TestSteppedClockRevivesNothing(t *testing.T) {
	f := sample()
	f.Observables[1].Classes[0].Until = noon.AddDate(70, 0, 0)
	for _, now := range []time.Time{noon.Add(Hold), noon.Add(-6 * time.Hour), noon.AddDate(400, 0, 0), noon.AddDate(-400, 0, 0)} {
		assert.Equal(t, []string{EnvdStale}, f.Classes(now), now)
	}
	// The clock was set back an hour, and has now come round to the feed's time again.
	f.Elapsed = uptime{"boot", 3700}.since(uptime{"boot", 100})
	assert.Equal(t, []string{EnvdStale}, f.Classes(noon))
	assert.Equal(t, time.Minute, uptime{"next boot", 60}.since(uptime{"boot", 9999}))
}

func TestFeedReadsBackWithoutWhatIsMalformed(t *testing.T) {
	f := sample()
	f.Observables[0].Stddev = new(math.NaN())
	f.Observables[0].Classes = append(f.Observables[0].Classes, Class{Name: "Hr06"}, Class{Name: "users_normal"}, Class{Name: EnvdFresh})
	f.Observables = append(f.Observables, Observable{Name: "a=b\n", Value: new(1.0)})
	read, err := Read(written(t, f))
	require.NoError(t, err)
	assert.Equal(t, sample().Observables, read.Observables)
	require.Len(t, read.Diagnostics, 1)
	assert.Contains(t, read.Diagnostics[0].Text, "ignored 4 names")
}

func TestUnsafeOrDamagedFeedIsRefused(t *testing.T) {
	holding := func(text string) func(string) error {
		return func(dir string) error { return os.WriteFile(Path(dir), []byte(text), 0o644) }
	}
	replacedBy := func(create func(path string) error) func(string) error {
		return func(dir string) error {
			require.NoError(t, os.Rename(Path(dir), dir+"/moved"))
			return create(Path(dir))
		}
	}
	for problem, spoil := range map[string]func(dir string) error{
		"write to it (mode 0664)": func(dir string) error { return os.Chmod(Path(dir), 0o664) },
		"write to its folder":     func(dir string) error { return os.Chmod(dir, 0o777) },
		"over the limit":          func(dir string) error { return os.Truncate(Path(dir), MaxBytes+1) },
		"damaged":                 holding(`{"version":1,"ti`),
		"has no version":          holding(`null`),
		"upgrade":                 holding(`{"version":2,"observables":{}}`),
		"not a plain file":        replacedBy(func(path string) error { return syscall.Mkfifo(path, 0o644) }),
		"is a link":               replacedBy(func(path string) error { return os.Symlink("moved", path) }),
	} {
		dir := written(t, sample())
		require.NoError(t, spoil(dir))
		_, err := Read(dir)
		assert.ErrorContains(t, err, problem)
	}
}

func TestStrangersFeedIsRefused(t *testing.T) {
	testenv.NeedRoot(t)
	dir := written(t, sample())
	require.NoError(t, os.Chown(Path(dir), 54321, 54321))
	_, err := Read(dir)
	assert.ErrorContains(t, err, "belongs to user 54321")
}

func TestRootTrustsItsOwnFeedBelowAUsersFolder(t *testing.T) {
	testenv.NeedRoot(t)
	home := t.TempDir()
	require.NoError(t, os.Chown(home, 54321, 54321))
	dirs := statedir.Under(home + "/state")
	require.NoError(t, dirs.MakeForDaemon())
	require.NoError(t, Write(dirs.Run, sample()))
	_, err := Read(dirs.Run)
	assert.NoError(t, err)
}

func TestFreshFeedBeatsAnEarlierListedStaleOne(t *testing.T) {
	at := func(offset time.Duration) string { return written(t, Feed{Time: noon.Add(offset)}) }
	own, system, old, older, none := at(-time.Second), at(0), at(-time.Hour), at(-2*time.Hour), t.TempDir()
	for want, dirs := range map[time.Duration][]string{
		-time.Second: {own, system}, 0: {old, system}, -time.Hour: {older, old}, -2 * time.Hour: {none, older},
	} {
		f, err := ReadBest(dirs, noon)
		require.NoError(t, err)
		assert.Equal(t, want, f.Time.Sub(noon))
	}
	_, err := ReadBest([]string{none}, noon)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestServicesAndJobsSetTheirOwnClassesButNotAnyAnomalous(t *testing.T) {
	now := time.Unix(1e9, 0)
	for _, kind := range []series.Kind{series.Service, series.Job} {
		f := Feed{Time: now, IntervalSeconds: 60, Observables: []Observable{
			{Name: "x", Kind: kind, Classes: []Class{{Name: "x_high_anomalous", Until: now.Add(Hold)}, {Name: "x_high_limit"}}},
		}}
		require.Subset(t, f.Classes(now), []string{"x_high_anomalous", AnyLimit})
		require.NotContains(t, f.Classes(now), AnyAnomalous)
		require.Equal(t, []string{"x_high_limit"}, f.Account(now).Anomalous)
	}
}
