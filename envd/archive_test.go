package envd

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/datasets"
	"homeostat/envd/internal/control"
	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/timeline"
	"homeostat/envd/query"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/units"
	"homeostat/learn"
	"homeostat/sensors"
)

func (s *simulation) imports(all ...series.History) query.ImportReport {
	report, err := s.query().Import(s.t.Context(), []query.Source{{File: datasets.File{Format: datasets.FormatExport, Series: all}}}, query.ImportOptions{})
	require.NoError(s.t, err)
	return report
}

func (s *simulation) backtest(expression string, within query.Range) query.Backtest {
	report, err := s.query().Backtest(s.t.Context(), expression, within, time.UTC)
	require.NoError(s.t, err)
	return report
}

func steady(name string, from time.Time, step time.Duration, count int, value float64) series.History {
	s := series.History{Name: name}
	for i := range count {
		s.Times, s.Values = append(s.Times, from.Add(time.Duration(i)*step).UnixMilli()), append(s.Values, value+float64(i%3))
	}
	return s
}

func TestImportIsLearnedEvenIfTheDaemonDiesRightAfter(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 5)
	s.archive.Checkpoint()
	report := s.imports(steady("x", monday.Add(-2*day), 10*time.Minute, 300, 100))
	require.Equal(t, query.Tally{Added: 288, Present: 1, Future: 11}, report.Tally)
	s.crash()
	s.start()
	s.x(900, 1)
	require.Contains(t, s.classes(), "x_high_anomalous")
	require.EqualValues(t, 294, s.observable("x").Samples)
	require.NoFileExists(t, s.dirs.Daemon+"/relearn")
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
		imported := make([]series.History, len(host.Names()))
		for range past / (10 * time.Minute) {
			var at time.Time
			var values []float64
			sums := make([]float64, len(imported))
			for range 10 {
				at, values = host.Next()
				for i, v := range values {
					sums[i] += v
				}
			}
			for i, name := range host.Names() {
				imported[i] = series.History{Name: name, Times: append(imported[i].Times, at.UnixMilli()), Values: append(imported[i].Values, sums[i]/10)}
			}
		}
		s.imports(imported...)
		s.skipCheckpoints()
		for range day / time.Minute {
			_, values := host.Next()
			s.readings = nil
			for i, name := range host.Names() {
				s.readings = append(s.readings, series.Observable{Name: name, MinChange: minChange[name]}.Is(values[i]))
			}
			s.tick()
			s.skipCheckpoints()
		}
		require.Greater(t, s.observable("cpu").Samples, int64(past/(10*time.Minute)))
		require.Empty(t, slices.DeleteFunc(s.log, func(line string) bool { return !strings.Contains(line, "_anomalous") }), "seed %d", seed)
	}
}

func TestExportReadsBackUnchanged(t *testing.T) {
	export := func(s *simulation, within query.Range, names ...string) string {
		var out strings.Builder
		_, err := s.query().Export(t.Context(), &out, names, within)
		require.NoError(t, err)
		return out.String()
	}
	s := experienced(t, "")
	s.imports(steady("y", monday.Add(-day+time.Millisecond), 7*time.Minute, 500, 1.0/3))
	s.x(100, 3)
	text := export(s, query.Range{})
	require.Equal(t, 704, strings.Count(text, "\n"))
	require.Equal(t, "time,series,value\n2026-03-02T00:15:00Z,x,98\n", export(s, query.Range{From: monday.Add(15 * time.Minute), To: monday.Add(30 * time.Minute)}, "x"))

	file, err := datasets.Read(strings.NewReader(text), datasets.ReadOptions{})
	require.NoError(t, err)
	other := simulate(t, time.Minute, "")
	other.clock = s.clock
	other.imports(file.Series...)
	require.Equal(t, text, export(other, query.Range{}))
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
	incident := query.Range{From: monday.Add(150 * time.Minute), To: monday.Add(180 * time.Minute)}
	for _, changed := range []bool{true, false} {
		report, err := s.query().Forget(t.Context(), []string{"x"}, incident)
		require.NoError(t, err)
		require.Equal(t, changed, report.Changed)
		require.Equal(t, 30, report.Samples)
	}
	s.rebuilt()
	spared.rebuilt()
	require.Equal(t, spared.modelOfX(), s.modelOfX())
	require.Equal(t, 192, s.stored())

	_, err := s.query().Unforget(t.Context(), 1)
	require.NoError(t, err)
	s.crash()
	s.start()
	s.rebuilt()
	require.EqualValues(t, 194, s.observable("x").Samples)
}

func TestBacktestAgreesWithWhatTheDaemonPublished(t *testing.T) {
	s := simulate(t, time.Minute, "[observable.x]\nlimit_above = 500\n[observable.y]\nmin_change = 5000")
	for _, p := range []series.Period{
		{From: monday.Add(200 * time.Minute), To: monday.Add(230 * time.Minute)},
		{From: monday.Add(300 * time.Minute), To: monday.Add(310 * time.Minute), Reason: series.Reboot},
	} {
		_, err := s.archive.SetForgotten(p, true)
		require.NoError(t, err)
	}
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
			s.readings = append(s.readings, series.Observable{Name: name, MinChange: 5}.IsIf(value, known))
		}
		s.tick()
		published = append(published, append(s.classes(), timeclass.At(s.feed.latest.Time)...))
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
		for _, e := range s.backtest(expression, query.Range{}).Episodes {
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
	report := s.backtest("Hr06.Min03", query.Range{})
	require.Equal(t, (2 * day).Seconds(), report.CoveredSeconds)
	require.Equal(t, 2, report.Count)
	require.Equal(t, 120.0, report.HeldSeconds)
	from := monday.Add(-day - 95*time.Second)
	require.Equal(t, []query.Episode{{From: from, To: from.Add(time.Minute), Seconds: 60}}, s.backtest("!X_learning", query.Range{From: from, To: from.Add(time.Minute)}).Episodes)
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
		return alarmed, s.expectX(holiday.Add(7*day + 12*time.Hour)).Expected
	}
	alarmed, expected := run("holidays = [2026-03-25]")
	require.False(t, alarmed)
	require.InDelta(t, 600, expected, 30)
	alarmed, _ = run("")
	require.True(t, alarmed, "the same day, not listed")
}

func TestCatchUpBesideSamplingMissesNoSample(t *testing.T) {
	s := experienced(t, "")
	s.crash()
	s.start()
	s.archive.Patience = 0
	samples := 0
	testenv.Eventually(t, "the models to catch up", func() bool {
		s.x(100, 1)
		samples++
		return s.notice("model") == ""
	})
	undisturbed := experienced(t, "")
	undisturbed.x(100, samples)
	require.Equal(t, undisturbed.modelOfX(), s.modelOfX())
}

func TestModelOfACrashedDaemonHasLearnedAllOfHistory(t *testing.T) {
	s := experienced(t, "")
	s.crash()
	defer s.start()
	client, err := control.Connect(t.Context(), control.Options{Dirs: s.dirs, Config: s.config, Logf: t.Errorf})
	require.NoError(t, err)
	defer client.Close()
	require.False(t, client.Live())
	state, err := client.Model(t.Context(), "x")
	require.NoError(t, err)
	model, err := learn.Restore(state, learn.Settings{})
	require.NoError(t, err)
	require.EqualValues(t, 200, model.Samples())
}

// Backtest is held to the daemon above. The demo seeds its past with the step that a rebuild runs.
func TestDaemonReplayRebuildAndSeedGiveTheSameVerdicts(t *testing.T) {
	s, seeded := simulate(t, 5*time.Minute, ""), simulate(t, 5*time.Minute, "")
	s.skipCheckpoints()
	var inputs []*pipeline.Input
	var published []string
	for i := range 700 {
		s.x(map[bool]float64{true: 900, false: 100}[i%300 > 280], 1)
		o := s.feed.latest.Observables[0]
		published = append(published, fmt.Sprint(o.Level, o.Direction, o.Score))
		inputs = append(inputs, &pipeline.Input{Time: s.feed.latest.Time, Interval: s.interval, Readings: s.readings})
	}
	require.Contains(t, strings.Join(published, " "), "anomalous")
	describe := func(v learn.Verdict) string { return fmt.Sprint(v.Level.String(), v.Direction.String(), v.Score) }

	var exported strings.Builder
	_, err := s.query().Export(t.Context(), &exported, nil, query.Range{})
	require.NoError(t, err)
	file, err := datasets.Read(strings.NewReader(exported.String()), datasets.ReadOptions{})
	require.NoError(t, err)
	var replayed, sown []string
	for _, v := range (query.Replay{Settings: learn.Settings{MinChange: 5, Sensitivity: 1}}).Verdicts(file.Series[0]) {
		replayed = append(replayed, describe(v))
	}
	require.Equal(t, published, replayed)

	require.NoError(t, seeded.archive.Seed(t.Context(), s.clock, slices.Values(inputs), func(round *pipeline.Round) timeline.Notes {
		sown = append(sown, describe(round.Series[0].Verdict))
		return timeline.Notes{}
	}))
	require.Equal(t, published, sown)

	live := s.modelOfX()
	require.Equal(t, live, seeded.modelOfX())
	s.archive.Relearn("a test asks")
	s.refresh()
	require.Contains(t, s.log, "model: rebuilt")
	require.Equal(t, live, s.modelOfX())
}

func TestDiskThatIsFillingIsForecastAcrossARestartAndInABacktest(t *testing.T) {
	s := simulate(t, time.Minute, "")
	disk := series.Observable{Name: "diskfree", Unit: units.Percent, MinChange: 5, RunsOut: series.Bound{Direction: feed.Low}}
	warned := 0.0
	for minute := range 90 {
		if minute == 66 {
			s.stop()
			s.start()
		}
		s.readings = []series.Reading{disk.Is(float64(min(60, 120-minute))), series.Named("expiring_soon").Is(1)}
		if s.tick(); slices.Contains(s.classes(), "diskfree_low_soon") {
			warned++
		}
	}
	require.InDelta(t, 20, warned, 2)
	require.Equal(t, "1860", s.feed.latest.Variables(s.feed.latest.Time)["timeleft_diskfree"])
	require.Equal(t, "at this rate it runs out in 31m", s.observable("diskfree").Reason)
	require.Contains(t, s.classes(), "expiring_soon_learning")
	require.Equal(t, "diskfree_low_soon", s.kept()[0].Class())
	require.Equal(t, 60*warned, s.backtest("diskfree_low_soon", query.Range{}).HeldSeconds)
}
