package envd

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/config"
	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

func TestColdStartIsLearningWhateverTheValues(t *testing.T) {
	s := simulate(t, time.Minute, "")
	for _, value := range []float64{0, 0, 9000, 0, 1e9} {
		s.sample(map[string]float64{"x": value})
		require.Equal(t, []string{"envd_fresh", "x_learning"}, s.classes())
	}
}

func TestConstantSeriesIgnoresOneAndFlagsFiveHundred(t *testing.T) {
	s := simulate(t, time.Hour, "")
	s.skipCheckpoints()
	for range 15 * 24 {
		s.sample(map[string]float64{"x": 0})
	}
	s.sample(map[string]float64{"x": 1})
	require.NotContains(t, s.classes(), "x_high_dev2")
	s.sample(map[string]float64{"x": 500})
	require.Subset(t, s.classes(), []string{"x_high_dev1", "x_high_dev2", "x_high_dev3", "x_high_anomalous", "x_high_anomaly", "any_anomalous"})
}

func TestMirroredInputSwapsHighAndLow(t *testing.T) {
	s := simulate(t, time.Minute, "")
	seen := map[string]bool{}
	for i := range 220 {
		value := float64(i*7919%5 + i/180*300)
		s.sample(map[string]float64{"up": value, "down": -value})
		var mirrored, down []string
		for _, class := range s.observable("up").Classes {
			seen[class.Name] = true
			mirrored = append(mirrored, strings.NewReplacer("up_", "down_", "high", "low", "low", "high").Replace(class.Name))
		}
		for _, class := range s.observable("down").Classes {
			down = append(down, class.Name)
		}
		require.Equal(t, mirrored, down, "sample %d", i)
	}
	require.True(t, seen["up_high_ldt"] && seen["up_high_anomalous"], "%v", seen)
}

func TestBulkMorningJobStaysQuietAcrossDaylightSaving(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for _, change := range []time.Time{time.Date(2026, 3, 29, 1, 0, 0, 0, time.UTC), time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC)} {
		s := simulate(t, 30*time.Minute, "timezone = 'Europe/Berlin'\n[observable.utc_job]\ntimezone = 'UTC'")
		s.skipCheckpoints()
		job := func(zone *time.Location) float64 { return map[int]float64{9: 400}[s.clock.In(zone).Hour()] }
		for s.clock = change.Add(-15 * day); s.clock.Before(change.Add(2 * day)); {
			s.sample(map[string]float64{"local_job": job(berlin), "utc_job": job(time.UTC)})
			if s.clock.After(change) {
				require.NotContains(t, s.classes(), "any_anomalous", "at %v", s.clock)
			}
		}
		s.sample(map[string]float64{"local_job": 400, "utc_job": 0})
		require.Contains(t, s.classes(), "local_job_high_anomalous", "the same job at night")
	}
}

func TestHoldLastsFifteenMinutesAcrossACrashAndAnEmptiedRunFolder(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 150)
	s.x(900, 1)
	s.x(100, 3)
	s.crash()
	require.NoError(t, os.RemoveAll(s.dirs.Run))
	require.False(t, s.status().Fresh)
	require.Contains(t, s.classes(), "x_high_anomalous")
	s.start()
	s.readings[0].Known = false
	for range 11 {
		s.tick()
	}
	require.Subset(t, s.classes(), []string{"x_high_anomalous", "x_unknown", "envd_fresh"})
	s.tick()
	require.NotContains(t, s.classes(), "x_high_anomalous")
}

func TestFailedSensorIsUnknownNotLearnedAndLoggedOnce(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 5)
	s.readings[0].Value = math.NaN()
	s.tick()
	s.readings[0].Value, s.readings[0].Known = 0, false
	s.health = []series.Health{{Sensor: "disk", Problem: "no answer"}}
	s.tick()
	s.tick()
	require.Equal(t, []string{"envd_fresh", "x_unknown"}, s.classes())
	require.Equal(t, "no answer", s.notice("disk"))
	s.health[0].Problem = ""
	s.x(100, 1)
	require.Empty(t, s.notice("disk"))
	s.x(100, 14)
	require.EqualValues(t, 20, s.observable("x").Samples)
	require.Equal(t, 20, s.stored())
	require.Equal(t, []string{"sensor disk: no answer", "sensor disk: working again"}, s.log)
}

func TestLimitsApplyFromTheFirstSampleAndComeFirstInStatus(t *testing.T) {
	s := simulate(t, time.Minute, "[observable.'d*']\nlimit_below = 5\n[observable.dtwo]\nlimit_below = -inf\n[observable.cpuu]\nlimit_above = 1")
	s.sample(map[string]float64{"cpu": 9, "dtwo": 0, "dz": 4})
	require.Equal(t, []string{"any_limit", "cpu_learning", "dtwo_learning", "dz_learning", "dz_low_limit", "envd_fresh"}, s.classes())
	require.Equal(t, "dz", s.status().Observables[0].Name)
	require.Equal(t, feed.Low, s.observable("dz").Watch.Breach.Direction)
	require.Zero(t, s.observable("dtwo").Watch.Breach)
	require.Contains(t, s.notice("overrides"), "nearest name is cpu")
}

func TestStatusNamesAMisspeltObservableInAMaintenanceWindow(t *testing.T) {
	s := simulate(t, time.Minute, "[[maintenance]]\nwhen = 'Sunday'\nobservables = ['c*', 'diskfre']")
	s.sample(map[string]float64{"cpu": 9, "diskfree": 50})
	require.Contains(t, s.notice("overrides"), `"diskfre" in [[maintenance]] matches nothing on this host; the nearest name is diskfree`)
}

func TestBulkTransientSeriesAreCappedAndExpire(t *testing.T) {
	s := simulate(t, time.Hour, "")
	s.skipCheckpoints()
	for round := range 4 {
		values := map[string]float64{"a": 1}
		for i := range config.MaxSeries {
			values[fmt.Sprintf("veth%d", round*config.MaxSeries+i)] = float64(i)
		}
		s.sample(values)
		require.LessOrEqual(t, len(s.defined()), config.MaxSeries)
		require.NotContains(t, s.classes(), feed.AnyAnomalous)
	}
	require.Contains(t, s.notice("observables"), "limit of 4096")
	require.EqualValues(t, 4, s.observable("a").Samples)
	for range series.DefaultLifetime/time.Hour + 1 {
		s.sample(map[string]float64{"a": 1})
	}
	require.Equal(t, []string{"a"}, s.defined())
	require.Empty(t, s.notice("observables"))
}

func TestMinutesAfterARebootAreNeitherAnomalousNorLearned(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 150)
	s.stop()
	s.boot = s.clock
	s.start()
	for range 10 {
		s.x(900, 1)
		require.NotContains(t, s.classes(), feed.AnyAnomalous)
	}
	require.EqualValues(t, 150, s.observable("x").Samples)
	s.x(900, 1)
	require.Contains(t, s.classes(), "x_high_anomalous")

	s.archive.Relearn("a test asks")
	s.rebuilt()
	require.EqualValues(t, 153, s.observable("x").Samples)
	require.Equal(t, 163, s.stored())
}

func TestFirstStartJustAfterABootLearnsAtOnce(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.boot = s.clock.Add(-time.Minute)
	s.x(100, 2)
	s.stop()
	s.start()
	s.x(100, 2)
	require.EqualValues(t, 4, s.observable("x").Samples)
}

func TestHarmlessDirectionSetsItsOwnClassButNotAnyAnomalous(t *testing.T) {
	for settings, counts := range map[string]bool{"": false, "[observable.free]\ndirection = 'high'": true} {
		s := simulate(t, time.Minute, settings)
		read := func(value float64) {
			s.readings = []series.Reading{series.Observable{Name: "free", MinChange: 5, Harmless: series.Directions{High: true}}.Is(value)}
			s.tick()
		}
		check := func() {
			t.Helper()
			assert.Contains(t, s.classes(), "free_high_anomalous")
			assert.Equal(t, counts, slices.Contains(s.classes(), feed.AnyAnomalous))
			assert.Equal(t, counts, len(s.feed.latest.Account(s.feed.latest.Time).Anomalous) > 0)
		}
		for i := range 200 {
			read(40 + float64(i%3)/10)
		}
		read(90)
		check()

		s.stop()
		s.start()
		s.sample(nil) // The class is only held now, and no sensor says what is harmless.
		check()
	}
}

// busy takes count samples of a host on which requests drive cpu, and ten other series do their own thing.
func (s *simulation) busy(requests, cpu float64, count int) {
	for range count {
		noise := func(n int64) float64 { return float64((s.clock.Unix()/60*7919 + n*n*31) % (5 + n%3)) }
		values := map[string]float64{"requests": requests + noise(0), "cpu": cpu + noise(1)}
		for n := range int64(10) {
			values[fmt.Sprint("other", n)] = 50 + noise(n+2)
		}
		s.sample(values)
	}
}

func TestHostIsAnomalousWithItsCauseFirstHeldAcrossACrashAndAsABacktestHasIt(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.skipCheckpoints()
	s.busy(100, 20, 300)
	require.Equal(t, feed.Normal, s.status().Host.Level)
	s.busy(3000, 20, 2)
	s.busy(3000, 90, 6)
	status := s.status()
	require.Contains(t, status.Classes, feed.HostAnomalous)
	require.Equal(t, "requests rose first, at 05:00; cpu followed", status.Host.Summary)
	require.Equal(t, "requests", status.Observables[0].Name)
	require.Contains(t, s.feed.latest.Account(s.clock).Anomalous, feed.HostAnomalous)
	past, err := query.ReadPast(query.Options{Dirs: s.dirs}, status)
	require.NoError(t, err)
	require.Len(t, past.Incidents, 1)
	require.Equal(t, status.Host.Incident, past.Incidents[0].ID)
	require.Equal(t, "requests", past.Incidents[0].Concerns[0].Name)

	s.crash()
	s.start()
	held := 0
	for s.busy(100, 20, 1); slices.Contains(s.classes(), feed.HostAnomalous) && held < 60; s.busy(100, 20, 1) {
		held++
	}
	require.InDelta(t, 15, held, 2)
	require.True(t, s.backtest(feed.HostAnomalous, query.Range{}).Episodes[0].To.Equal(s.feed.latest.Time))
}

func TestAcceptedLevelIsNormalAtOnceAndAfterARebuild(t *testing.T) {
	m := simulateMail(t, "")
	m.skipCheckpoints()
	m.busy(100, 20, 300)
	m.busy(3000, 20, 30)
	require.Contains(t, m.classes(), feed.HostAnomalous)
	_, err := m.query().Accept(t.Context(), []string{"req*"}, m.clock.Add(-time.Second))
	require.NoError(t, err)
	for range 2 {
		m.busy(3000, 20, 2)
		require.NotContains(t, m.classes(), feed.HostAnomalous)
		require.NotContains(t, m.classes(), feed.AnyAnomalous)
		m.archive.Relearn("a test asks")
	}
	require.Equal(t, []string{"WARNING", "NEW NORMAL"}, m.badges())
	require.Contains(t, m.server.Mails()[0].Parts["text/plain"], "Likely cause: requests rose at 05:00")
}

func TestLimitCanHaveADurationThatARestartDoesNotRepeatAndASeverity(t *testing.T) {
	m := simulateMail(t, "[observable.disk]\nlimit_for = '3m'\nlimit_severity = 'warning'")
	m.disk(1, 3)
	m.disk(50, 1)
	m.disk(1, 3)
	require.NotContains(t, m.classes(), feed.AnyLimit)
	for range 2 {
		m.disk(1, 1)
		require.Contains(t, m.classes(), "disk_low_limit")
		m.stop()
		m.start()
	}
	m.disk(1, 1)
	require.Equal(t, []string{"WARNING"}, m.badges())
}
