package envd

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/store"
	"homeostat/internal/series"
	"homeostat/internal/units"
)

// experienced has two sealed blocks and a log, of 200 samples in all.
func experienced(t *testing.T, settings string) *simulation {
	s := simulate(t, 15*time.Minute, settings)
	s.skipCheckpoints()
	s.x(100, 150)
	s.archive.Checkpoint()
	s.skipCheckpoints()
	s.x(100, 50)
	return s
}

type futureModel struct{}

func (futureModel) AppendBinary(b []byte) ([]byte, error) { return append(b, "\xffunheard of"...), nil }

func TestRecoveryGivesTheModelOfADaemonThatNeverStopped(t *testing.T) {
	undisturbed := experienced(t, "")
	undisturbed.x(100, 2)
	damage := func(change func([]byte) []byte) func(*simulation) {
		return func(s *simulation) {
			s.stop()
			path := filepath.Join(s.dirs.Daemon, "checkpoint")
			data, err := os.ReadFile(path)
			require.NoError(s.t, err)
			require.NoError(s.t, os.WriteFile(path, change(data), 0o600))
		}
	}
	for name, c := range map[string]struct {
		fault func(*simulation)
		aside int
	}{
		"orderly stop":         {(*simulation).stop, 0},
		"crash":                {(*simulation).crash, 0},
		"truncated checkpoint": {damage(func(b []byte) []byte { return b[:len(b)/2] }), 1},
		"empty checkpoint":     {damage(func([]byte) []byte { return nil }), 1},
		"flipped bit":          {damage(func(b []byte) []byte { b[len(b)-9] ^= 1; return b }), 1},
		"another learner": {func(s *simulation) {
			saved := store.Checkpoint{Through: s.feed.latest.Time, Series: []store.SavedSeries{{Observable: series.Named("x"), Model: futureModel{}}}}
			s.alter(func(folder *store.Folder) { require.NoError(s.t, folder.SaveCheckpoint(saved)) })
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := experienced(t, "")
			c.fault(s)
			s.start()
			s.rebuilt()
			require.Equal(t, undisturbed.modelOfX(), s.modelOfX())
			require.Equal(t, c.aside, s.damaged())
		})
	}
}

func TestChangedCalendarRefoldsHistory(t *testing.T) {
	for _, settings := range []string{"timezone = 'Asia/Tokyo'", "holidays = [2026-03-03]"} {
		always := experienced(t, settings)
		always.x(100, 2)
		for _, apply := range []func(*simulation){(*simulation).reload, func(s *simulation) { s.stop(); s.start() }} {
			s := experienced(t, "")
			s.writeSettings(settings)
			apply(s)
			s.rebuilt()
			require.Equal(t, always.modelOfX(), s.modelOfX())
		}
	}
}

func TestPeriodAddedAfterTheCheckpointIsUnlearnedAtTheNextStart(t *testing.T) {
	s := experienced(t, "")
	s.alter(func(folder *store.Folder) {
		journal, err := folder.OpenJournal()
		require.NoError(t, err)
		journal.Add(series.Period{From: monday, To: monday.Add(5 * time.Hour), Observables: []string{"x"}})
		require.NoError(t, journal.Save())
	})
	s.start()
	s.rebuilt()
	require.EqualValues(t, 182, s.observable("x").Samples)
}

func TestFarFutureSampleStopsNeitherStoringNorLearning(t *testing.T) {
	for _, restart := range []bool{false, true} {
		s := experienced(t, "")
		correct := s.clock
		s.clock = time.Date(2098, 1, 1, 0, 0, 0, 0, time.UTC)
		s.x(100, 1)
		if s.clock = correct; restart {
			s.stop()
			s.start()
		}
		s.rebuilt()
		require.Equal(t, 202, s.stored())
		require.EqualValues(t, 202, s.observable("x").Samples)
		s.x(900, 1)
		require.Contains(t, s.classes(), "x_high_anomalous")
	}
}

func TestClockSetBackSixHoursJudgesAndLaterStoresAgain(t *testing.T) {
	s := experienced(t, "")
	s.clock = s.clock.Add(-6 * time.Hour)
	s.x(900, 1)
	require.Contains(t, s.classes(), "x_high_anomalous")
	require.Contains(t, s.notice("clock"), "not stored")
	s.x(100, 23)
	require.Equal(t, 200, s.stored())
	s.x(100, 1)
	require.Equal(t, 201, s.stored())
	require.Empty(t, s.notice("clock"))
}

func TestHistoryReturnsAfterABootWithTheClockYearsBehind(t *testing.T) {
	s := experienced(t, "")
	s.stop()
	correct := s.clock
	s.clock, s.boot = time.Unix(3600, 0), time.Unix(0, 0)
	s.start()
	s.x(100, 3)
	require.Equal(t, 3, s.stored())
	s.clock = correct
	s.rebuilt()
	require.Equal(t, 205, s.stored())
	s.x(900, 1)
	require.Contains(t, s.classes(), "x_high_anomalous")
}

func TestBadReloadKeepsTheOldSettingsAndSaysSo(t *testing.T) {
	s := simulate(t, time.Minute, "[observable.x]\nlimit_above = 50")
	s.x(100, 1)
	s.writeSettings("[observable.x]\nlimit_abov = 500")
	s.reload()
	require.Contains(t, s.notice("settings"), `envd.toml:3: unknown key "limit_abov"; did you mean "limit_above"?`)
	s.x(100, 1)
	require.Contains(t, s.classes(), "x_high_limit")
	s.writeSettings("[observable.x]\nlimit_above = 500")
	s.reload()
	s.x(100, 1)
	require.NotContains(t, s.classes(), "x_high_limit")
	require.Empty(t, s.notice("settings"))
}

func TestModelsAreSavedAFewTimesADayAndACrashLosesNothing(t *testing.T) {
	s, saves := simulate(t, time.Minute, ""), map[string]bool{}
	for range 14 * 6 {
		s.x(100, 10)
		if data, err := os.ReadFile(filepath.Join(s.dirs.Daemon, "checkpoint")); err == nil {
			saves[string(data)] = true
		}
	}
	require.Len(t, saves, 3, "after 15 minutes, and then every six hours")
	s.crash()
	s.start()
	s.x(100, 1)
	require.EqualValues(t, 14*60+1, s.observable("x").Samples)
}

func TestTheFirstSampleAfterACrashIsJudgedByAllThatWasLearned(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 300)
	s.crash()
	s.start()
	s.archive.Patience = time.Nanosecond
	s.x(100, 1)
	require.EqualValues(t, 301, s.observable("x").Samples)
}

func TestWhatANewSeriesIsOutlastsACrashAnHourLater(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 30)
	for range 61 {
		s.readings = []series.Reading{series.Observable{Name: "y", Unit: units.Bytes}.Is(1)}
		s.tick()
	}
	s.alter(func(folder *store.Folder) {
		saved, err := folder.LoadCheckpoint()
		require.NoError(t, err)
		require.Len(t, saved.Series, 2)
		require.Equal(t, units.Bytes, saved.Series[1].Unit)
	})
	s.start()
}
