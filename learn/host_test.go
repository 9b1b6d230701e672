package learn_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"homeostat/learn"
)

// simulation runs models and a host over some shapes.
type simulation struct {
	host   *learn.Host
	shapes []shape
	models []*learn.Model
	inputs []learn.Input
}

// newSimulation has n series, named s0 and up. By turns they are a steady level, office load,
// heavy tails and rare counts. change may replace some.
func newSimulation(n int, random *rand.Rand, change func(i int, usual shape) shape) *simulation {
	kinds := []shape{
		constant(200).blurred(random, 10),
		shape(office).counted(random),
		func(time.Duration) float64 { return 5 * math.Exp(0.7*random.NormFloat64()) },
		constant(0.02).poisson(random),
	}
	h := &simulation{host: learn.NewHost(learn.HostSettings{})}
	for i := range n {
		s := kinds[i%len(kinds)]
		if change != nil {
			s = change(i, s)
		}
		h.add(learn.Input{Name: fmt.Sprint("s", i)}, learn.Settings{}, s)
	}
	return h
}

func (h *simulation) add(in learn.Input, settings learn.Settings, s shape) {
	h.inputs, h.models, h.shapes = append(h.inputs, in), append(h.models, learn.New(settings)), append(h.shapes, s)
}

func (s shape) plus(amount float64) shape {
	return func(at time.Duration) float64 { return s(at) + amount }
}

type hostRound struct {
	learn.HostVerdict
	at     time.Duration
	causes []learn.Cause // of an anomalous round
}

type hostRun []hostRound

func (h *simulation) run(p period, interval time.Duration) (r hostRun) {
	var present []learn.Input
	for at := p.from; at < p.to; at += interval {
		present = present[:0]
		for i, in := range h.inputs {
			if value := h.shapes[i](at); !math.IsNaN(value) {
				in.Verdict = h.models[i].Observe(origin().Add(at), value)
				present = append(present, in)
			}
		}
		round := hostRound{HostVerdict: h.host.Observe(origin().Add(at), present), at: at}
		if round.Level == learn.Anomalous {
			round.causes = h.host.Causes(40)
		}
		r = append(r, round)
	}
	return r
}

func (r hostRun) news(p period) hostRun {
	return slices.DeleteFunc(slices.Clone(r), func(round hostRound) bool { return !round.News || !p.has(round.at) })
}

// wantNews requires one piece of news in p, within delay, that names one of some series first.
func (r hostRun) wantNews(t *testing.T, p period, delay time.Duration, causes ...string) {
	t.Helper()
	news := r.news(p)
	if len(news) != 1 {
		t.Errorf("trouble at %v was news %d times", p.from, len(news))
	} else if first := news[0]; first.at > p.from+delay || !slices.Contains(causes, first.causes[0].Name) {
		t.Errorf("trouble at %v was news after %v: %s", p.from, first.at-p.from, learn.Summarize(first.causes, time.UTC))
	}
}

// wantCalm allows one piece of news in p, and so many anomalous rounds.
func (r hostRun) wantCalm(t *testing.T, p period, allowed int) {
	t.Helper()
	anomalous := 0
	for _, round := range r {
		if p.has(round.at) && round.Level == learn.Anomalous {
			anomalous++
		}
	}
	if news := len(r.news(p)); news > min(1, allowed) || anomalous > allowed {
		t.Errorf("from %v to %v, %d rounds were anomalous and %d were news", p.from, p.to, anomalous, news)
	}
}

// trouble is on the second Thursday afternoon.
func trouble() period { return hours(10*day+14*time.Hour, 1) }

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 16)) }

func TestAQuietHostIsQuietWhateverItsSize(t *testing.T) {
	t.Parallel()
	for _, n := range []int{8, 40, 200} {
		newSimulation(n, seeded(), nil).run(period{0, 2 * week}, 5*time.Minute).wantCalm(t, period{8 * day, 2 * week}, 2)
	}
}

func TestALargeHostsOrdinaryScoreIsFarFromTheEdge(t *testing.T) {
	t.Parallel()
	r := newSimulation(1000, seeded(), nil).run(period{0, 5 * day}, 5*time.Minute)
	r.wantCalm(t, period{3 * day, 5 * day}, 1)
	var sum float64
	for _, round := range r[3*day/(5*time.Minute):] {
		sum += round.Score
	}
	if mean := sum / float64(2*day/(5*time.Minute)); mean > 0.6 {
		t.Errorf("the mean score is %.2f", mean)
	}
}

func TestCopiesOfASeriesAreOneWitness(t *testing.T) {
	t.Parallel()
	random, original := seeded(), 0.0
	h := newSimulation(80, random, func(i int, usual shape) shape {
		switch {
		case i == 2:
			return func(at time.Duration) float64 { original = usual(at); return original }
		case i%4 == 2:
			return func(time.Duration) float64 { return original * (1 + random.NormFloat64()/30) }
		}
		return usual.during(constant(0), period{trouble().from, trouble().from + time.Hour*time.Duration(max(0, 1-i))})
	})
	r := h.run(period{0, 3 * week}, 5*time.Minute)
	r.wantCalm(t, period{trouble().to + time.Hour, 3 * week}, 2)
	r.wantNews(t, trouble(), 15*time.Minute, "s0")
}

func TestOneSeriesAmongManyIsSeen(t *testing.T) {
	t.Parallel()
	for at, fault := range map[int]shape{40: constant(500), 41: constant(0)} {
		h := newSimulation(120, seeded(), func(i int, usual shape) shape {
			if i == at {
				return usual.during(fault, trouble())
			}
			return usual
		})
		r := h.run(period{0, trouble().to + 3*time.Hour}, 5*time.Minute)
		r.wantNews(t, period{trouble().from, trouble().to + 3*time.Hour}, 15*time.Minute, fmt.Sprint("s", at))
		if last, next := r[trouble().to/(5*time.Minute)-1], r[trouble().to/(5*time.Minute)]; last.Level != learn.Anomalous || next.Level != learn.Normal {
			t.Errorf("s%d: the fault's last round is %v, and the next %v", at, last.Level, next.Level)
		}
	}
}

func TestASeriesThatGoesWildIsNewsWhileTheHostStillLearns(t *testing.T) {
	t.Parallel()
	fault := period{(learn.WarmUp + 5) * time.Minute, 5 * time.Hour}
	h := newSimulation(20, seeded(), func(i int, usual shape) shape {
		if i == 0 {
			return usual.during(constant(2000), fault)
		}
		return usual
	})
	h.run(period{0, fault.to}, time.Minute).wantNews(t, fault, 10*time.Minute, "s0")
}

func TestManySeriesThatMoveALittleAreSeen(t *testing.T) {
	t.Parallel()
	var moved []string
	h := newSimulation(80, seeded(), func(i int, usual shape) shape {
		if i%4 != 0 {
			return usual
		}
		moved = append(moved, fmt.Sprint("s", i))
		return usual.during(usual.plus(25), trouble())
	})
	r := h.run(period{0, trouble().to}, 5*time.Minute)
	r.wantNews(t, trouble(), 10*time.Minute, moved...)
	for _, round := range r[(trouble().from+10*time.Minute)/(5*time.Minute):][:3] {
		if round.Level != learn.Anomalous || !slices.Contains(moved, round.causes[0].Name) {
			t.Errorf("%v into the trouble, the host is %v: %s", round.at-trouble().from, round.Level, learn.Summarize(round.causes, time.UTC))
		}
	}
}

func TestTheSeriesThatMovedFirstLeadsAndALaterCauseIsNewsAgain(t *testing.T) {
	t.Parallel()
	first := hours(trouble().from, 4)
	followers, other := period{first.from + 10*time.Minute, first.to}, period{first.from + 2*time.Hour, first.to}
	h := newSimulation(40, seeded(), func(i int, usual shape) shape {
		switch i {
		case 20:
			return usual.during(usual.plus(300), first)
		case 4, 8, 12:
			return usual.during(usual.plus(600), followers)
		case 16:
			return usual.during(constant(0), other)
		}
		return usual
	})
	r := h.run(period{0, first.to}, 5*time.Minute)
	r.wantNews(t, period{first.from, other.from}, 15*time.Minute, "s20")
	r.wantNews(t, other, 15*time.Minute, "s16")
	causes := r[(first.from+30*time.Minute)/(5*time.Minute)].causes
	if got, want := learn.Summarize(causes[:4], time.UTC), "s20 rose first, at 14:00; "+causes[1].Name+" and 2 more followed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADeathAndACrashAreNewsWithinTwoRoundsAtAnyInterval(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{100 * time.Millisecond, time.Minute, time.Hour} {
		for _, role := range []learn.Role{learn.NoRole, learn.Availability} {
			rounds := func(from, to int) period { return period{time.Duration(from) * interval, time.Duration(to) * interval} }
			death, crash, again := rounds(125, 140), rounds(130, 131), rounds(400, 401)
			h := newSimulation(12, seeded(), nil)
			h.add(learn.Input{Name: "up", Role: role, HarmlessHigh: true}, learn.Settings{MinChange: 0.5}, constant(1).during(constant(0), death))
			h.add(learn.Input{Name: "oom", Role: role, HarmlessLow: true}, learn.Settings{MinChange: 0.5}, constant(0).during(constant(1), crash, again))
			r := h.run(rounds(0, 402), interval)
			r.wantNews(t, period{death.from, crash.from}, interval, "up")
			r.wantNews(t, period{crash.from, death.to}, 0, "oom")
			r.wantNews(t, again, 0, "oom")
			if i := slices.IndexFunc(r[125:140], func(round hostRound) bool { return round.Level != learn.Anomalous }); i >= 0 {
				t.Errorf("every %v: round %d of the death is not anomalous", interval, i)
			}
		}
	}
}

func TestAHostIsUsableAfter200Rounds(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{100 * time.Millisecond, time.Minute} {
		h, flood := newSimulation(20, seeded(), nil), period{200 * interval, 230 * interval}
		h.add(learn.Input{Name: "web"}, learn.Settings{}, constant(20).during(constant(400), flood).counted(seeded()))
		r := h.run(period{0, flood.to}, interval)
		r.wantCalm(t, period{0, flood.from}, 0)
		r.wantNews(t, flood, 4*interval, "web")
		if r[learn.HostWarmUp-1].Level != learn.Learning || r[learn.HostWarmUp].Level != learn.Normal {
			t.Errorf("every %v: the warm-up does not end after %d rounds", interval, learn.HostWarmUp)
		}
	}
}

func TestWhatTheUserRulesOutDoesNotRaiseTheHost(t *testing.T) {
	t.Parallel()
	h, flood := newSimulation(8, seeded(), nil), period{10 * time.Hour, 11 * time.Hour}
	s := constant(20).during(constant(400), flood).counted(seeded())
	for i := range 5 {
		h.add(learn.Input{Name: fmt.Sprint("muted", i), Muted: true, Role: learn.Availability}, learn.Settings{}, s)
		h.add(learn.Input{Name: fmt.Sprint("harmless", i), HarmlessHigh: true}, learn.Settings{}, s)
		h.add(learn.Input{Name: fmt.Sprint("small", i)}, learn.Settings{MinChange: 1000}, s)
		h.add(learn.Input{Name: fmt.Sprint("unwatched", i)}, learn.Settings{Direction: learn.Low}, s)
	}
	h.run(period{0, flood.to}, time.Minute).wantCalm(t, flood, 0)
}

func TestSeriesMayComeAndGo(t *testing.T) {
	t.Parallel()
	h := newSimulation(60, seeded(), func(i int, usual shape) shape {
		if i == 0 {
			return usual.during(constant(900), trouble())
		}
		start := time.Duration(i) * 4 * time.Hour
		return usual.during(constant(math.NaN()), period{0, start * time.Duration(i%2)}, hours(start+day, 5))
	})
	r := h.run(period{0, 9 * day}, 5*time.Minute)
	h.host.Forget("s4")
	h.host.Forget("never seen")
	if slices.ContainsFunc(h.host.Causes(100), func(c learn.Cause) bool { return c.Name == "s4" }) {
		t.Error("a forgotten series is still a cause")
	}
	r = append(r, h.run(period{9 * day, trouble().to}, 5*time.Minute)...)
	r.wantCalm(t, period{8 * day, trouble().from}, 2)
	r.wantNews(t, trouble(), 15*time.Minute, "s0")
}

func TestStrengthDelaysNewsAndNothingElse(t *testing.T) {
	t.Parallel()
	flood := period{10 * time.Hour, 12 * time.Hour}
	var delays []time.Duration
	for _, strength := range []float64{5, 20, 200, 1000} {
		h := newSimulation(20, seeded(), nil)
		h.add(learn.Input{Name: "web"}, learn.Settings{}, constant(20).during(constant(400), flood).counted(seeded()))
		h.host.Configure(learn.HostSettings{Strength: strength})
		r := h.run(period{0, flood.to}, time.Minute)
		if news := r.news(flood); len(news) != 1 || r[605].Level != learn.Anomalous {
			t.Fatalf("strength %v: news %d times, and %v after five minutes", strength, len(news), r[605].Level)
		}
		delays = append(delays, r.news(flood)[0].at-flood.from)
	}
	if !slices.IsSorted(delays) || delays[1] == delays[2] || delays[2] == delays[3] {
		t.Errorf("news came after %v", delays)
	}
}

func TestARestoredHostGoesOnAsTheOriginal(t *testing.T) {
	t.Parallel()
	flood := hours(2*day, 3)
	build := func() *simulation {
		return newSimulation(12, seeded(), func(i int, usual shape) shape { return usual.during(usual.times(float64(1+i%3*4)), flood) })
	}
	whole, stopped := build(), build()
	want := whole.run(period{0, 3 * day}, 5*time.Minute)
	var got hostRun
	for at := time.Duration(0); at < 3*day; at += 35 * time.Minute {
		got = append(got, stopped.run(period{at, min(at+35*time.Minute, 3*day)}, 5*time.Minute)...)
		data, err := stopped.host.MarshalBinary()
		if err == nil {
			stopped.host, err = learn.RestoreHost(data, learn.HostSettings{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for i := range want {
		if got[i].HostVerdict != want[i].HostVerdict || !slices.Equal(got[i].causes, want[i].causes) {
			t.Fatalf("got %+v, want %+v", got[i], want[i])
		}
	}
	data, _ := whole.host.MarshalBinary()
	if again, _ := stopped.host.MarshalBinary(); !bytes.Equal(data, again) {
		t.Error("the states differ")
	}
	data[len(data)/2]++
	if _, err := learn.RestoreHost(data, learn.HostSettings{}); err == nil {
		t.Error("a damaged state was taken")
	}
}

// rounds gives a function that runs the next round of a host of n series, which has learned two days.
func rounds(n int, interval time.Duration) func() {
	h := newSimulation(n, seeded(), nil)
	h.run(period{0, 2 * day}, 5*time.Minute)
	values, at := make([]float64, n*int(day/interval)), 2*day
	for i := range values {
		values[i] = h.shapes[i%n](time.Duration(i/n) * interval)
	}
	return func() {
		now, row := origin().Add(at), values[n*int(at%day/interval):]
		for i, m := range h.models {
			h.inputs[i].Verdict = m.Observe(now, row[i])
		}
		h.host.Observe(now, h.inputs)
		at += interval
	}
}

func TestARoundAllocatesNothing(t *testing.T) {
	round := rounds(20, 5*time.Minute)
	if n := testing.AllocsPerRun(1, func() {
		for range 600 {
			round()
		}
	}); n > 0 {
		t.Errorf("600 rounds made %v allocations", n)
	}
}

// BenchmarkRound reports the cost of one series' sample, with its share of the host's verdict.
func BenchmarkRound(b *testing.B) {
	for _, interval := range []time.Duration{time.Minute, 5 * time.Minute} {
		for _, n := range []int{40, 1000} {
			b.Run(fmt.Sprintf("%v/%d", interval, n), func(b *testing.B) {
				round := rounds(n, interval)
				b.ReportAllocs()
				for b.Loop() {
					round()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/sample")
			})
		}
	}
}

func TestAGrossFaultDoesNotBlindAYoungHost(t *testing.T) {
	t.Parallel()
	for _, start := range []time.Duration{170 * time.Minute, 200 * time.Minute, 10 * time.Hour} {
		fault, random := hours(start, 23), seeded()
		h := newSimulation(0, random, nil)
		for i := range 20 {
			usual := constant(200).blurred(random, 10)
			h.add(learn.Input{Name: fmt.Sprint("s", i)}, learn.Settings{}, func(at time.Duration) float64 {
				if i == 0 && fault.has(at) {
					return 20 * usual(at)
				}
				return usual(at)
			})
		}
		for _, round := range h.run(period{0, fault.to}, time.Minute) {
			if round.at > fault.from+10*time.Minute && round.Level != learn.Anomalous {
				t.Errorf("a fault from %v was normal at %v", fault.from, round.at)
				break
			}
		}
	}
}

func TestAClockSetBackAfterTheFirstRoundDoesNoLastingHarm(t *testing.T) {
	t.Parallel()
	h := newSimulation(8, seeded(), func(i int, usual shape) shape {
		return func(at time.Duration) float64 {
			if i == 0 && trouble().has(at) {
				return 20 * usual(at)
			}
			return usual(at)
		}
	})
	h.host.Observe(origin().Add(time.Hour), nil)
	h.run(period{0, 11 * day}, 5*time.Minute).wantNews(t, trouble(), 15*time.Minute, "s0")
}
