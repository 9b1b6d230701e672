package envd

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/datasets"
	"homeostat/envd/internal/store"
	"homeostat/internal/classexpr"
	"homeostat/internal/timeclass"
	"homeostat/sensors"
)

// archive reaches the simulated daemon as a command would, between two samples.
func (s *simulation) archive() *Archive {
	a, err := newArchive(s.t.Context(), &session{d: s.daemon, inLoop: func(job func() error) error { return job() }}, s.t.Errorf)
	require.NoError(s.t, err)
	return a
}

func (s *simulation) imports(series ...datasets.Series) ImportReport {
	report, err := s.archive().Import(s.t.Context(), []Source{{File: datasets.File{Format: datasets.FormatExport, Series: series}}}, ImportOptions{})
	require.NoError(s.t, err)
	return report
}

func (s *simulation) backtest(expression string, within Range) Backtest {
	report, err := s.archive().Backtest(s.t.Context(), expression, within, time.UTC)
	require.NoError(s.t, err)
	return report
}

func steady(name string, from time.Time, step time.Duration, count int, value float64) datasets.Series {
	s := datasets.Series{Name: name}
	for i := range count {
		s.Times, s.Values = append(s.Times, from.Add(time.Duration(i)*step).UnixMilli()), append(s.Values, value+float64(i%3))
	}
	return s
}

func TestImportIsLearnedEvenIfTheDaemonDiesRightAfter(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 5)
	s.checkpoint()
	report := s.imports(steady("x", monday.Add(-2*day), 10*time.Minute, 300, 100))
	require.Equal(t, Tally{Added: 288, Present: 1, Future: 11}, report.Tally)
	s.crash()
	s.start()
	s.x(900, 1)
	require.Contains(t, s.classes(), "x_high_anomalous")
	require.EqualValues(t, 294, s.observable("x").Samples)
	require.False(t, s.folder.Outdated())

	model, err := s.archive().model(t.Context(), "X")
	require.NoError(t, err)
	require.Equal(t, s.series["x"].model.Expect(s.clock), model.Expect(s.clock))
}

var quietSeeds = flag.Int("quiet-seeds", 1, "how many simulated hosts to import")

func TestBulkImportedTenMinuteAveragesLeaveANormalLiveDayQuiet(t *testing.T) {
	const past = 3 * 7 * day
	minChange := map[string]float64{}
	machine, err := sensors.New(sensors.Settings{})
	require.NoError(t, err)
	for _, r := range machine.Sample(t.Context()).Readings {
		minChange[r.Name] = r.MinChange
	}
	require.NoError(t, machine.Close())

	for seed := range uint64(*quietSeeds) {
		s := simulate(t, time.Minute, "")
		s.clock = monday.Add(time.Duration(seed) * day)
		host := datasets.NewHost(datasets.HostOptions{Seed: seed, Start: s.clock.Add(-past)})
		series := make([]datasets.Series, len(host.Names()))
		for range past / (10 * time.Minute) {
			var at time.Time
			var values []float64
			sums := make([]float64, len(series))
			for range 10 {
				at, values = host.Next()
				for i, v := range values {
					sums[i] += v
				}
			}
			for i, name := range host.Names() {
				series[i] = datasets.Series{Name: name, Times: append(series[i].Times, at.UnixMilli()), Values: append(series[i].Values, sums[i]/10)}
			}
		}
		s.imports(series...)
		s.skipCheckpoints()
		for range day / time.Minute {
			_, values := host.Next()
			s.readings = nil
			for i, name := range host.Names() {
				s.readings = append(s.readings, sensors.Observable{Name: name, MinChange: minChange[name]}.Is(values[i]))
			}
			s.tick()
			s.skipCheckpoints()
		}
		require.Greater(t, s.observable("cpu").Samples, int64(past/(10*time.Minute)))
		require.Empty(t, slices.DeleteFunc(s.log, func(line string) bool { return !strings.Contains(line, "_anomalous") }), "seed %d", seed)
	}
}

func TestExportReadsBackUnchanged(t *testing.T) {
	export := func(s *simulation, within Range, names ...string) string {
		var out strings.Builder
		_, err := s.archive().Export(t.Context(), &out, names, within)
		require.NoError(t, err)
		return out.String()
	}
	s := experienced(t, "")
	s.imports(steady("y", monday.Add(-day+time.Millisecond), 7*time.Minute, 500, 1.0/3))
	s.x(100, 3)
	text := export(s, Range{})
	require.Equal(t, 704, strings.Count(text, "\n"))
	require.Equal(t, "time,series,value\n2026-03-02T00:15:00Z,x,98\n", export(s, Range{monday.Add(15 * time.Minute), monday.Add(30 * time.Minute)}, "x"))

	file, err := datasets.Read(strings.NewReader(text), datasets.ReadOptions{})
	require.NoError(t, err)
	other := simulate(t, time.Minute, "")
	other.clock = s.clock
	other.imports(file.Series...)
	require.Equal(t, text, export(other, Range{}))
}

func TestForgettingGivesTheModelOfADaemonThatNeverSawTheIncident(t *testing.T) {
	live := func(incident func(*simulation)) *simulation {
		s := simulate(t, time.Minute, "")
		s.x(100, 150)
		incident(s)
		s.x(100, 10)
		return s
	}
	spared := live(func(s *simulation) { s.clock = s.clock.Add(30 * time.Minute) })
	s := live(func(s *simulation) { s.x(900, 30) })
	incident := Range{monday.Add(150 * time.Minute), monday.Add(180 * time.Minute)}
	for _, changed := range []bool{true, false} {
		report, err := s.archive().Forget(t.Context(), []string{"x"}, incident)
		require.NoError(t, err)
		require.Equal(t, changed, report.Changed)
		require.Equal(t, 30, report.Samples)
	}
	s.rebuilt()
	spared.rebuilt()
	require.Equal(t, spared.modelOfX(), s.modelOfX())
	require.Equal(t, 192, s.stored())

	_, err := s.archive().Unforget(t.Context(), 1)
	require.NoError(t, err)
	s.crash()
	s.start()
	s.rebuilt()
	require.EqualValues(t, 194, s.observable("x").Samples)
}

func TestBacktestAgreesWithWhatTheDaemonPublished(t *testing.T) {
	s := simulate(t, time.Minute, "[observable.x]\nlimit_above = 500\n[observable.y]\nmin_change = 5000")
	s.journal.Add(store.Period{From: monday.Add(200 * time.Minute), To: monday.Add(230 * time.Minute)})
	s.journal.Add(store.Period{From: monday.Add(300 * time.Minute), To: monday.Add(310 * time.Minute), Reason: reasonReboot})
	var published [][]string
	for i := range 400 {
		values := map[string]float64{"x": float64(100 + i*7919%5), "y": float64(i * 7919 % 7)}
		switch {
		case i == 160 || i >= 200 && i < 225 || i == 303:
			values["x"], values["y"] = 900, 900
		case i == 170 || i == 350:
			values["x"] = -2000
		case i >= 352 && i < 380:
			delete(values, "x")
		}
		s.readings = nil
		for _, name := range []string{"x", "y"} {
			value, known := values[name]
			s.readings = append(s.readings, sensors.Observable{Name: name, MinChange: 5}.IsIf(value, known))
		}
		s.tick()
		published = append(published, append(s.classes(), timeclass.At(s.published.Time)...))
	}
	for _, expression := range []string{
		"x_high_anomalous", "x_low_dev2.envd_fresh.!x_unknown|x_unknown.x_low_dev3", "x_high_limit", "y_high_microanomaly|y_high_dev2",
		"x_normal.y_normal", "x_learning", "Hr03.!any_anomalous", "any_limit", "x_high_ldt", "x_high_dev1", "x_unknown", "Min05_10",
	} {
		expr, err := classexpr.Parse(expression)
		require.NoError(t, err)
		var want, got []int
		for i, set := range published {
			if expr.Holds(func(class string) bool { return slices.Contains(set, class) }) {
				want = append(want, i)
			}
		}
		for _, e := range s.backtest(expression, Range{}).Episodes {
			for at := e.From; at.Before(e.To); at = at.Add(time.Minute) {
				got = append(got, int(at.Sub(monday)/time.Minute))
			}
		}
		require.NotEmpty(t, want, expression)
		require.Equal(t, want, got, expression)
	}
}

func TestBacktestSeesMinutesBetweenSamplesAndSkipsGaps(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.imports(steady("x", monday.Add(-9*day), 10*time.Minute, 144, 1))
	s.imports(steady("x", monday.Add(-2*day), 10*time.Minute, 144, 1))
	report := s.backtest("Hr06.Min03", Range{})
	require.Equal(t, (2 * day).Seconds(), report.CoveredSeconds)
	require.Equal(t, 2, report.Count)
	require.Equal(t, 120.0, report.HeldSeconds)
	from := monday.Add(-day - 95*time.Second)
	require.Equal(t, []Episode{{from, from.Add(time.Minute), 60}}, s.backtest("!X_learning", Range{from, from.Add(time.Minute)}).Episodes)
}

func TestBulkHolidayIsJudgedAsASundayAndSparesItsWeekday(t *testing.T) {
	holiday := monday.Add(23 * day)
	run := func(settings string) (alarmed bool, expected float64) {
		s := simulate(t, 30*time.Minute, settings)
		for s.skipCheckpoints(); s.clock.Before(holiday.Add(day)); s.skipCheckpoints() {
			level, weekday := 100.0, s.clock.Weekday()
			if hour := s.clock.Hour(); hour >= 9 && hour < 17 && weekday != time.Saturday && weekday != time.Sunday && s.clock.Before(holiday) {
				level = 600
			}
			s.x(level, 1)
			alarmed = alarmed || s.clock.After(holiday) && slices.Contains(s.classes(), "x_low_anomalous")
		}
		return alarmed, s.series["x"].model.Expect(holiday.Add(7*day + 12*time.Hour)).Expected
	}
	alarmed, expected := run("holidays = [2026-03-25]")
	require.False(t, alarmed)
	require.InDelta(t, 600, expected, 30)
	alarmed, _ = run("")
	require.True(t, alarmed, "the same day, not listed")
}

func TestLongCatchUpRunsBesideSampling(t *testing.T) {
	undisturbed := experienced(t, "")
	undisturbed.x(100, 2)
	s := experienced(t, "")
	s.crash()
	s.start()
	s.startRebuild(*s.owed)
	s.owed = nil
	s.startPass(s.clock)
	<-s.rebuild.done
	s.rebuild.done = make(chan struct{})
	s.x(100, 1)
	close(s.rebuild.done)
	s.rebuild.missed += maxLearnedInLoop
	s.advanceRebuild(s.clock)
	require.NotNil(t, s.rebuild, "so much is left to another pass")
	<-s.rebuild.done
	s.x(100, 1)
	require.Equal(t, undisturbed.modelOfX(), s.modelOfX())
}

func TestModelOfACrashedDaemonHasLearnedAllOfHistory(t *testing.T) {
	s := experienced(t, "")
	s.crash()
	a, err := OpenArchive(t.Context(), ArchiveOptions{Dirs: s.dirs, Settings: s.settings, Logf: t.Errorf})
	require.NoError(t, err)
	require.False(t, a.Live())
	s.daemon = a.transport.(*local).d
	s.now = func() time.Time { return s.clock }
	model, err := a.model(t.Context(), "x")
	require.NoError(t, err)
	require.EqualValues(t, 200, model.Samples())
}
