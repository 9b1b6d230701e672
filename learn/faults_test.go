package learn_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"homeostat/learn"
)

func TestAValueThatIsUsualAtAnotherTimeIsAnomalous(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault     period
		value     float64
		direction learn.Direction
		quietFrom time.Duration
	}{
		"noon's load at night":     {hours(17*day+2*time.Hour, 1), 300, learn.High, 8 * day},
		"the same on day four":     {hours(3*day+2*time.Hour, 1), 300, learn.High, 8 * day},
		"Tuesday's load on Sunday": {hours(20*day+11*time.Hour, 2), 300, learn.High, 8 * day},
		"the night's load at noon": {hours(16*day+11*time.Hour, 2), 24, learn.Low, 8 * day},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachSeed(func(random *rand.Rand) {
				for _, unit := range []float64{1, 1e9, 1e-4} {
					r := watch(shape(office).during(constant(c.value), c.fault).counted(random).times(unit), 3*week)
					r.wantFlagged(t, c.fault, c.direction, 5*time.Minute, 0.8)
					r.wantQuiet(t, c.quietFrom, 1, c.fault)
				}
			})
		})
	}
}

func TestAnOutageIsNotLearnedAndItsEndIsNoAnomaly(t *testing.T) {
	t.Parallel()
	first, second := hours(22*day+9*time.Hour, 6), hours(29*day+9*time.Hour, 6)
	eachSeed(func(random *rand.Rand) {
		r := watch(shape(office).during(shape(office).times(10), first, second).counted(random), 6*week)
		r.wantFlagged(t, first, learn.High, 0, 0.9)
		r.wantFlagged(t, second, learn.High, 0, 0.9)
		r.wantQuiet(t, 8*day, 1, first, second)
	})
}

func TestOneWildValueDoesNotBlindTheModel(t *testing.T) {
	t.Parallel()
	wild, fault := hours(15*day+4*time.Hour, 0.05), hours(16*day+3*time.Hour, 1)
	for _, value := range []float64{1e12, 1e300} {
		eachSeed(func(random *rand.Rand) {
			r := watch(shape(office).during(constant(300), fault).counted(random).during(constant(value), wild), 3*week)
			r.wantFlagged(t, fault, learn.High, 5*time.Minute, 0.8)
			r.wantQuiet(t, 8*day, 1, wild, fault)
		})
	}
}

func TestOnAFlatSeriesOneIsNothingAndFiveHundredIsNot(t *testing.T) {
	t.Parallel()
	blip, burst := hours(12*day, 1), hours(14*day, 0.5)
	for _, before := range []float64{0, 1} {
		r := watch(constant(0).during(constant(before), blip).during(constant(500), burst), 16*day)
		r.wantFlagged(t, burst, learn.High, 0, 1)
		for _, v := range r {
			if v.at < burst.from && v.Level > learn.Normal {
				t.Fatalf("%v at %v is %v", v.Value, v.at, v.Level)
			}
		}
		r.wantQuiet(t, 0, 0, burst)
	}
}

func TestASmallRiseThatLastsIsAnomalous(t *testing.T) {
	t.Parallel()
	rise := hours(19*day, 12)
	eachSeed(func(random *rand.Rand) {
		r := watch(constant(50).during(constant(54), rise).blurred(random, 2), 20*day)
		r.wantFlagged(t, rise, learn.High, 4*time.Hour, 0)
		r.wantQuiet(t, 2*day, 1, rise)
	})
}

// nightly is an hour's job at 01:30 that starts up to ten minutes early or late.
func nightly(random *rand.Rand, nights int, missed int) shape {
	var runs []period
	for night := range nights {
		start := time.Duration(night)*day + 80*time.Minute + time.Duration(random.Int64N(int64(20*time.Minute)))
		if night != missed {
			runs = append(runs, hours(start, 1))
		}
	}
	return constant(40).during(constant(800), runs...).counted(random)
}

func TestALateJobIsForgivenAndAMissedOneIsNot(t *testing.T) {
	t.Parallel()
	eachSeed(func(random *rand.Rand) {
		missed := hours(18*day+90*time.Minute, 1)
		r := watch(nightly(random, 21, 18), 3*week)
		r.wantFlagged(t, missed, learn.Low, 40*time.Minute, 0.25)
		r.wantQuiet(t, 4*day, 1, missed)
	})
}

func TestASpikeIsCaughtAtAnyInterval(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{100 * time.Millisecond, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour} {
		for _, learned := range []int{learn.WarmUp, 500} {
			eachSeed(func(random *rand.Rand) {
				spike := period{time.Duration(learned) * interval, time.Duration(learned+2) * interval}
				s := constant(100).during(constant(400), spike).counted(random)
				r := feed(learn.New(learn.Settings{}), s, period{0, spike.to}, interval)
				r.wantFlagged(t, spike, learn.High, 0, 1)
				r.wantQuiet(t, 0, 0, spike)
				if first := r[learned]; !first.Leap {
					t.Errorf("every %v: no leap in %+v", interval, first)
				}
			})
		}
	}
}

func TestTheEndOfABurstOnTheFirstDayIsNoAnomaly(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{100 * time.Millisecond, time.Minute} {
		for _, length := range []int{1, 6, 10, 60} {
			burst := period{130 * interval, time.Duration(130+length) * interval}
			r := feed(learn.New(learn.Settings{}), constant(0).during(constant(5000), burst), period{0, 500 * interval}, interval)
			r.wantFlagged(t, burst, learn.High, 0, 1)
			for _, v := range r {
				if v.at >= burst.to && v.Level != learn.Normal {
					t.Fatalf("every %v, after a burst of %d: %+v", interval, length, v)
				}
			}
		}
	}
}

func TestGiantSpikesDoNotWidenTheBandOfASteadySeries(t *testing.T) {
	t.Parallel()
	spikes, fault := []period{hours(3*day, 1), hours(5*day, 1), hours(8*day, 1)}, hours(10*day+6*time.Hour, 1)
	s := constant(300).during(constant(1.2e7), spikes...).during(constant(9000), fault).counted(rand.New(rand.NewPCG(1, 1)))
	watch(s, 11*day).wantFlagged(t, fault, learn.High, 0, 0.9)
}
