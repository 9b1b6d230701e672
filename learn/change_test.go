package learn_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"homeostat/learn"
)

func TestNoFloodBlindsTheModelWheneverItCame(t *testing.T) {
	t.Parallel()
	for _, start := range []time.Duration{0, time.Hour, 9*time.Hour + 30*time.Minute, 14 * time.Hour, day + 14*time.Hour, 6*day + 23*time.Hour + 30*time.Minute} {
		for _, size := range []float64{1e4, 1e15} {
			outage := hours(start.Truncate(day)+3*day+14*time.Hour, 2)
			rise := hours(outage.from+week, 2)
			s := shape(tide).during(constant(size), hours(start, 1)).during(constant(0), outage).during(shape(tide).times(2), rise)
			r := watch(s.counted(rand.New(rand.NewPCG(uint64(start), 1))), rise.to)
			r.wantFlagged(t, outage, learn.Low, 0, 1)
			r.wantFlagged(t, rise, learn.High, 0, 0.9)
		}
	}
}

func TestAFloodDoesNotHideASmallRiseAWeekLater(t *testing.T) {
	t.Parallel()
	rise := hours(19*day, 12)
	eachSeed(func(random *rand.Rand) {
		r := watch(constant(50).during(constant(54), rise).during(constant(1e6), hours(12*day, 2)).blurred(random, 2), 20*day)
		r.wantFlagged(t, rise, learn.High, 4*time.Hour, 0)
	})
}

func TestAGrossFaultStaysAnomalousForADay(t *testing.T) {
	t.Parallel()
	fault := hours(16*day+10*time.Hour, 24)
	for factor, direction := range map[float64]learn.Direction{0: learn.Low, 0.1: learn.Low, 8: learn.High} {
		eachSeed(func(random *rand.Rand) {
			r := watch(shape(tide).during(shape(tide).times(factor), fault).counted(random), 3*week)
			r.wantFlagged(t, fault, direction, 0, 1)
			r.wantQuiet(t, 8*day, 1, fault)
		})
	}
}

func TestAChangeThatScalesOrAddsHasNoEcho(t *testing.T) {
	t.Parallel()
	after := period{16*day + 10*time.Hour, 4 * week}
	for name, c := range map[string][2]shape{
		"doubled":        {tide, shape(tide).times(2)},
		"halved":         {tide, shape(tide).times(0.5)},
		"office tripled": {office, shape(office).times(3)},
		"added":          {tide, func(at time.Duration) float64 { return tide(at) + 900 }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachSeed(func(random *rand.Rand) {
				r := watch(c[0].during(c[1], after).counted(random), after.to)
				r.wantQuiet(t, after.from+day+time.Hour, 1)
				if last := r[len(r)-1]; math.Abs(last.Expected/c[1](last.at)-1) > 0.15 {
					t.Errorf("expects %v, want %v", last.Expected, c[1](last.at))
				}
			})
		})
	}
}

func TestGrowthOfTheWholeWeekIsQuiet(t *testing.T) {
	t.Parallel()
	growing := shape(func(at time.Duration) float64 { return office(at) * math.Pow(1.02, at.Hours()/24) })
	eachSeed(func(random *rand.Rand) { watch(growing.counted(random), 7*week).wantQuiet(t, 8*day, 1) })
}

func TestAReturnFromAnAcceptedChangeIsNoAnomaly(t *testing.T) {
	t.Parallel()
	away, outage := hours(15*day+9*time.Hour, 72), hours(19*day+12*time.Hour, 2)
	for _, factor := range []float64{0, 0.01, 100} {
		eachSeed(func(random *rand.Rand) {
			r := watch(shape(tide).during(shape(tide).times(factor), away).during(constant(0), outage).counted(random), 3*week)
			r.wantQuiet(t, away.from+day+time.Hour, 1, outage)
			r.wantFlagged(t, outage, learn.Low, 0, 1)
		})
	}
}

func TestAcceptTakesThePresentLevelAsNormalAtOnce(t *testing.T) {
	t.Parallel()
	change, outage := period{15*day + 11*time.Hour, 3 * week}, hours(16*day+5*time.Hour, 1)
	for _, after := range []shape{shape(tide).times(3), shape(tide).times(0.3), func(at time.Duration) float64 { return tide(at) + 900 }} {
		eachSeed(func(random *rand.Rand) {
			m, s := learn.New(learn.Settings{}), shape(tide).during(after, change).during(constant(0), outage).counted(random)
			accepted := change.from + 20*time.Minute
			if r := feed(m, s, period{0, accepted}, 5*time.Minute); r[len(r)-1].Level != learn.Anomalous {
				t.Fatalf("before it is accepted: %+v", r[len(r)-1])
			}
			m.Accept()
			r := feed(m, s, period{accepted, change.to}, 5*time.Minute)
			r.wantQuiet(t, 0, 1, outage)
			r.wantFlagged(t, outage, learn.Low, 0, 1)
		})
	}
}

func TestAcceptWorksOnADeadProcessAndLeavesAHealthyOneAlone(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{100 * time.Millisecond, time.Minute} {
		m, dead := learn.New(learn.Settings{MinChange: 0.5}), period{200 * interval, 400 * interval}
		again := period{420 * interval, 430 * interval}
		s := constant(1).during(constant(0), dead, again)
		m.Accept()
		feed(m, s, period{0, 190 * interval}, interval)
		m.Accept()
		feed(m, s, period{190 * interval, 205 * interval}, interval).wantFlagged(t, dead, learn.Low, 0, 1)
		m.Accept()
		r := feed(m, s, period{205 * interval, again.to}, interval)
		for _, v := range r {
			if (v.Level == learn.Anomalous) != again.has(v.at) {
				t.Fatalf("every %v: %+v", interval, v)
			}
		}
	}
}
