package envd

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/timeline"
	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors"
)

func (s *simulation) past() lookback.Folder { return lookback.Folder(s.dirs.Daemon) }

func (s *simulation) at(t time.Time) lookback.Moment {
	m, err := s.past().At(s.t.Context(), t)
	require.NoError(s.t, err)
	return m
}

func (s *simulation) between(from, to time.Time) lookback.Span {
	span, err := s.past().Between(s.t.Context(), from, to)
	require.NoError(s.t, err)
	return span
}

func (s *simulation) timelineFiles() []string {
	files, err := filepath.Glob(filepath.Join(s.dirs.Daemon, "timeline", "*"))
	require.NoError(s.t, err)
	return files
}

func TestEveryPastMomentIsWhatWasPublishedThen(t *testing.T) {
	s, random := simulate(t, 10*time.Minute, "[observable.c]\nlimit_above = 130\n"), rand.New(rand.NewPCG(1, 2))
	var published []feed.Feed
	for i := range 330 {
		values := map[string]float64{}
		for _, name := range []string{"a", "b", "c", "d"} {
			values[name] = 100 + 10*random.NormFloat64() + 20*math.Sin(float64(i)/23)
		}
		switch {
		case i >= 250 && i < 256:
			values["b"], values["a"] = 900, 400
		case i%50 == 7:
			delete(values, "d")
		case i%50 == 9:
			values["a"] = math.NaN()
		case i%100 == 11:
			s.crash()
			s.start()
		}
		s.sample(values)
		published = append(published, s.feed.latest)
	}
	require.Len(t, s.timelineFiles(), 3, "a restart goes on with the day's file")
	copied := t.TempDir()
	require.NoError(t, os.Remove(filepath.Join(s.dirs.Daemon, "socket")))
	require.NoError(t, os.CopyFS(copied, os.DirFS(s.dirs.Daemon)))

	for i, f := range published {
		m, err := lookback.Folder(copied).At(t.Context(), f.Time.Add(time.Duration(i%10)*time.Minute))
		require.NoError(t, err)
		require.True(t, m.Judged && m.Time.Equal(f.Time))
		require.Equal(t, i > 0, m.Previous.Equal(f.Time.Add(-s.interval)))
		require.Equal(t, i < len(published)-1, m.Next.Equal(f.Time.Add(s.interval)))
		want, got := query.StatusOf(f, f.Time), query.StatusOf(m.Feed(), m.Time)
		require.Equal(t, want.Classes, got.Classes, i)
		require.Equal(t, fmt.Sprint(f.Host.Level, f.Host.Causes, f.Host.Summary, f.Host.Incident), fmt.Sprint(m.Host.Level, m.Host.Causes, m.Host.Summary, m.Host.Incident))
		require.Len(t, m.Observables, len(want.Observables))
		for n, then := range want.Observables {
			o := m.Observables[n]
			require.Equal(t, []any{then.Name, then.Value, then.Level, then.Direction, then.Reason, then.Incident}, []any{o.Name, o.Value, o.Level, o.Direction, o.Reason, o.Incident}, i)
			if then.Level == feed.Learning || then.Level == feed.Unknown {
				continue
			}
			tolerance := 0.26 * *then.Stddev
			if then.Reason != "" {
				tolerance = *then.Stddev / 1000
				require.InDelta(t, *then.Stddev, *o.Stddev, tolerance)
			}
			require.InDelta(t, *then.Expected, *o.Expected, tolerance)
			if then.Level != feed.Normal {
				require.InDelta(t, then.Score, o.Score, then.Score/1000)
			}
		}
	}
	_, err := s.past().At(t.Context(), monday.Add(-time.Second))
	require.ErrorIs(t, err, lookback.ErrNoSample)

	surge := published[250].Time
	span := s.between(surge, surge.Add(time.Hour))
	require.Equal(t, 6, span.Judged)
	require.Equal(t, []any{"b", feed.Anomalous, feed.High, 900.0}, []any{span.Unusual[0].Name, span.Unusual[0].Level, span.Unusual[0].Direction, span.Unusual[0].Peak.Value})
	require.NotEmpty(t, span.Incidents)
	for _, u := range s.between(monday, surge.Add(time.Hour)).Unusual {
		require.LessOrEqual(t, u.Seconds, surge.Add(time.Hour).Sub(u.First).Seconds(), "%s: only the time at its level counts", u.Name)
	}

	charts, err := s.past().Charts(t.Context(), []string{"b", "none"}, surge, surge.Add(time.Hour-time.Millisecond), 6)
	require.NoError(t, err)
	require.Empty(t, charts["none"].Points)
	require.Len(t, charts["b"].Bands, 6)
	require.InDelta(t, 900, charts["b"].Points[0].Most, 0)
	require.InDelta(t, *published[250].Observables[1].Expected, charts["b"].Bands[0].Expected, 0.001)
}

func TestAMomentAndItsNeighboursAreFoundWhateverTheGaps(t *testing.T) {
	s, random := simulate(t, time.Minute, ""), rand.New(rand.NewPCG(1, 2))
	s.skipCheckpoints()
	times := []time.Time{{}}
	for n := 1; n <= 120; n++ {
		times = append(times, s.clock)
		s.sample(map[string]float64{"n": float64(n)})
		s.clock = s.clock.Add(time.Duration([]int{0, 0, 0, 13, 14, 15, 29, 31, 200}[random.IntN(9)]) * time.Minute)
	}
	require.Greater(t, s.clock.Sub(monday), 2*day, "some are in blocks, and some in the log")
	times = append(times, time.Time{})
	for n := 1; n <= 120; n++ {
		end := cmp.Or(times[n+1], s.clock.Add(day)).Add(-time.Millisecond)
		for _, asked := range []time.Time{times[n], times[n].Add(end.Sub(times[n]) / 2), end} {
			m := s.at(asked)
			require.Equal(t, times[n-1:n+2], []time.Time{m.Previous.UTC(), m.Time.UTC(), m.Next.UTC()})
			require.InDelta(t, n, *m.Observables[0].Value, 0)
		}
	}
}

func TestDamageToTheTimelineCostsOnlyVerdictsUpToTheNextStart(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.x(100, 60)
	s.crash()
	path := s.timelineFiles()[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for cut := 0; cut < len(whole); cut += 13 {
		flipped := slices.Clone(whole)
		flipped[cut] ^= 0x55
		for _, damaged := range [][]byte{whole[:cut], flipped, append(whole[:cut:cut], make([]byte, 99)...)} {
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			m := s.at(s.clock)
			require.False(t, m.Judged)
			require.Equal(t, lookback.Unjudged, m.Observables[0].Level)
			require.InDelta(t, 100, *m.Observables[0].Value, 2)
			require.Nil(t, m.Observables[0].Expected, "no other time's band stands in")
		}
	}
	s.start()
	s.x(100, 2)
	require.True(t, s.at(s.clock).Judged)
	require.True(t, s.at(monday).Judged)
	require.Contains(t, fmt.Sprint(s.log), path+" is damaged")
	require.NoError(t, os.WriteFile(path, whole[:len(whole)/2], 0o600))
	require.Empty(t, s.changes(monday, s.clock), "values were recorded all along")

	require.NoError(t, os.RemoveAll(filepath.Dir(path)))
	s.x(100, 2)
	require.True(t, s.at(s.clock).Judged)
	info, err := os.Stat(s.timelineFiles()[0])
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestTheTimelineFollowsRetentionAndTheClock(t *testing.T) {
	s := simulate(t, time.Hour, "retention = '2d'\n")
	s.x(100, 8*24)
	oldest, _ := s.archive.Bounds()
	require.True(t, oldest.After(monday) && s.at(oldest).Judged)
	require.LessOrEqual(t, len(s.timelineFiles()), 5)

	right := s.clock
	s.clock = right.Add(50*time.Hour + time.Second)
	s.sample(map[string]float64{"stray": 1})
	s.clock = right
	for range 60 {
		s.x(100, 1)
		m := s.at(s.clock)
		require.True(t, m.Judged)
		require.Equal(t, "x", m.Observables[0].Name)
		require.Empty(t, s.changes(right, s.clock), "a stray sample makes no gap")
	}
	require.True(t, s.at(right.Add(-day)).Judged)
	require.Equal(t, 60, s.between(right, s.clock).Judged)
}

func TestWhatChangedIsListedOnce(t *testing.T) {
	s, web := simulate(t, time.Minute, ""), sensors.ServiceObservables("web")
	sample := func(up, starts float64, listeners ...string) {
		ports := series.Observable{Name: "new_ports", Resource: series.Listeners}
		s.readings = []series.Reading{web[series.ServiceUp].Is(up), web[series.ServiceRestarts].Is(starts), ports.Is(float64(len(listeners))).With(listeners...)}
		s.tick()
	}
	sample(1, 0)
	sample(1, 1)
	sample(0, 1, "tcp 4444")
	require.NoError(t, repairs.Publish(s.dirs.Run, s.clock, []repairs.Repair{{Time: s.clock.Add(-time.Second), Run: s.clock, What: "run /bin/start", Rule: "cf:3"}}))
	sample(1, 2, "tcp 4444")
	sample(1, 0)
	s.crash()
	s.clock = s.clock.Add(29 * time.Minute)
	s.boot = s.clock.Add(-time.Minute)
	s.start()
	sample(1, 0)

	require.Equal(t, []string{
		"00:01 web restarted", "00:02 new listener: tcp 4444", "00:02 web stopped", "00:02 the agent: run /bin/start (cf:3)", "00:03 web started",
		"00:04 nothing was recorded for 30m", "00:33 the host booted",
	}, s.changes(monday, s.clock))
	require.Equal(t, "svc_up_web", s.at(s.clock).Services[0].Observables[series.ServiceUp])
}

func (s *simulation) changes(from, to time.Time) (told []string) {
	for _, c := range s.between(from, to).Changes {
		told = append(told, c.Time.UTC().Format("15:04 ")+c.Text)
	}
	return told
}

func TestAnOutageIsListedOnceInEverySpanThatItTouches(t *testing.T) {
	for _, outage := range []time.Duration{20 * time.Minute, 90 * time.Minute, 5 * time.Hour, 3 * day} {
		s := simulate(t, time.Minute, "")
		s.x(100, 10)
		down := s.clock.Add(-s.interval)
		up := down.Add(outage)
		s.crash()
		s.clock = up
		s.start()
		s.x(100, 10)

		want := []string{"00:09 nothing was recorded for " + units.FormatDuration(outage)}
		edges := []time.Time{monday, down.Add(time.Second), down.Add(outage / 2), down.Add(time.Hour), up.Add(-time.Second), s.clock}
		for _, from := range edges {
			for _, to := range edges {
				if from.Before(to) && from.Before(up) {
					require.Equal(t, want, s.changes(from, to), "from %v to %v", from, to)
				}
			}
		}
		require.Empty(t, s.changes(monday, down))
		require.Empty(t, s.changes(up, s.clock))
	}
}

func TestAServicesChangeIsListedThoughReadingsAreMissingBetween(t *testing.T) {
	s, web := simulate(t, time.Minute, ""), sensors.ServiceObservables("web")
	up, starts, kills := web[series.ServiceUp], web[series.ServiceRestarts], web[series.ServiceOOM]
	failed := []series.Reading{up.Unknown(), starts.Unknown(), kills.Unknown()}
	for _, s.readings = range [][]series.Reading{
		{up.Is(1), starts.Is(0), kills.Is(0)},
		{up.Unknown(), starts.Is(0), kills.Is(1)}, // A container may only be restarting.
		{up.Is(0), starts.Is(0), kills.Is(1)},
		failed,
		{up.Is(1), starts.Is(1), kills.Is(1)},
		failed,
		failed,
		{up.Is(1), starts.Is(2), kills.Is(1)},
		failed,
		{up.Is(1), starts.Is(2), kills.Is(1)},
	} {
		s.tick()
	}
	require.Equal(t, []string{
		"00:02 a process of web was killed for want of memory", "00:02 web stopped", "00:04 web started", "00:07 web restarted",
	}, s.changes(monday, s.clock))
}

func TestAProcessIsComparedWithTheSameTimeOfDayAcrossAChangeOfClocks(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	s := simulate(t, time.Hour, "")
	s.clock = time.Date(2026, 3, 22, 0, 0, 0, 0, zone)
	night := time.Date(2026, 3, 30, 4, 0, 0, 0, zone)
	for !s.clock.After(night) {
		s.processes = []series.Process{{Command: "db", User: "db", Usage: series.Usage{CPU: float64(s.clock.Hour())}}}
		if s.clock.Equal(night) {
			s.processes = append(s.processes, series.Process{Command: "miner", User: "www", Usage: series.Usage{CPU: 1, Memory: 1 << 30}})
		}
		s.x(100, 1)
	}
	m := s.at(night)
	require.Equal(t, "this time of the week", m.UsualFrom)
	require.Equal(t, "miner", m.Processes[0].Command)
	require.Nil(t, m.Processes[0].Usual)
	require.Equal(t, []float64{4, 0}, []float64{m.Processes[0].Excess, m.Processes[1].Excess})
	require.Equal(t, &series.Usage{CPU: 4}, m.Processes[1].Usual)
	require.Equal(t, "this time of day", s.at(night.AddDate(0, 0, -6)).UsualFrom)
}

// busyProcesses fills a sample's record with ever different ones of 200 commands.
func busyProcesses(random *rand.Rand) []series.Process {
	processes := make([]series.Process, 30)
	for i := range processes {
		n := random.IntN(200)
		processes[i] = series.Process{
			Command: fmt.Sprint("command", n), User: fmt.Sprint("user", n%20), Service: fmt.Sprint("service", n%50), Count: n, PID: random.IntN(1 << 22),
			Usage: series.Usage{CPU: 100 * random.Float64(), Memory: 1e9 * random.Float64(), IO: 1e6 * random.Float64()},
		}
	}
	return processes
}

func TestABusyDaysProcessesTakeUnderAMegabyte(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	w, p := timeline.NewWriter(dir, func() error { return nil }, t.Errorf), pipeline.New(pipeline.Settings{SeriesOnly: true})
	for now := monday; now.Sub(monday) < day; now = now.Add(time.Minute) {
		w.Add(p.Step(&pipeline.Input{Time: now, Interval: time.Minute}), timeline.Notes{Processes: busyProcesses(random)})
	}
	require.NoError(t, w.Flush())
	info, err := os.Stat(filepath.Join(dir, "timeline", "20260302T000000.000Z"))
	require.NoError(t, err)
	t.Logf("%d bytes", info.Size())
	require.Less(t, info.Size(), int64(1e6))
}

// BenchmarkLookingBack builds a past of 500 noisy series and 30 busy commands, sampled each minute, and times the
// queries on it. It is ten weeks long, and takes minutes to build, unless HOMEOSTAT_BENCH_DAYS says otherwise.
func BenchmarkLookingBack(b *testing.B) {
	days := 70
	_, _ = fmt.Sscan(os.Getenv("HOMEOSTAT_BENCH_DAYS"), &days)
	s, random := simulate(b, time.Minute, ""), rand.New(rand.NewPCG(1, 2))
	s.archive.CheckpointEvery = math.MaxInt64
	s.readings = make([]series.Reading, 500)
	for i := range s.readings {
		s.readings[i] = series.Observable{Name: fmt.Sprintf("series_%03d", i), MinChange: 5}.Is(0)
	}
	for end := monday.Add(time.Duration(days) * day); s.clock.Before(end); s.clock = s.clock.Add(s.interval) {
		level := 100 + 50*math.Sin(2*math.Pi*float64(s.clock.Unix())/day.Seconds())
		for i := range s.readings {
			s.readings[i].Value = level + 10*random.NormFloat64()
		}
		s.processes = busyProcesses(random)
		s.archive.Step(&archive.Sample{Time: s.clock, Sample: s.Sample(b.Context()), BootTime: s.BootTime})
	}
	for _, path := range s.timelineFiles() {
		info, err := os.Stat(path)
		require.NoError(b, err)
		b.Logf("%s has %d bytes", info.Name(), info.Size())
	}

	timed := func(name string, query func()) {
		b.Run(name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				began := time.Now()
				query()
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
	}
	timed("any moment", func() { s.at(monday.Add(time.Duration(random.Int64N(int64(s.clock.Sub(monday)))))) })
	timed("the newest moment", func() { s.at(s.clock) })
	timed("a day's ranking", func() { s.between(s.clock.Add(-day), s.clock) })
	timed("a week's chart", func() {
		_, err := s.past().Charts(b.Context(), []string{"series_007"}, s.clock.Add(-7*day), s.clock, 672)
		require.NoError(b, err)
	})
}
