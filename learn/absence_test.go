package learn_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"homeostat/learn"
)

func TestAProcessThatWasAlwaysThereAndIsGoneStaysAnomalous(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{100 * time.Millisecond, time.Minute, time.Hour} {
		for _, minChange := range []float64{0, 0.5} {
			gone := period{130 * interval, 130*interval + min(day, 2000*interval)}
			r := feed(learn.New(learn.Settings{MinChange: minChange}), constant(1).during(constant(0), gone), period{0, gone.to + 50*interval}, interval)
			r.wantFlagged(t, gone, learn.Low, 0, 1)
			r.wantQuiet(t, gone.to, 0)
		}
	}
}

func TestOneStepMattersUnderAMinimumChangeBelowTheResolution(t *testing.T) {
	t.Parallel()
	first, second := hours(3*day, 0.05), hours(9*day, 0.05)
	for direction, s := range map[learn.Direction]shape{
		learn.High: constant(0).during(constant(1), first, second),
		learn.Low:  constant(4).during(constant(3), first, second),
	} {
		r := feed(learn.New(learn.Settings{MinChange: 0.5}), s, period{0, 10 * day}, 5*time.Minute)
		r.wantFlagged(t, first, direction, 0, 1)
		r.wantFlagged(t, second, direction, 0, 1)
		r.wantQuiet(t, 0, 0, first, second)
		watch(s, 10*day).wantQuiet(t, 0, 0)
	}
}

// poisson counts events that come at the shape's rate.
func (s shape) poisson(random *rand.Rand) shape {
	return func(at time.Duration) (n float64) {
		for wait := random.ExpFloat64(); wait < s(at); wait += random.ExpFloat64() {
			n++
		}
		return n
	}
}

func TestASmallCountThatStopsIsAnomalousButNotAtNight(t *testing.T) {
	t.Parallel()
	stop := hours(16*day+9*time.Hour, 7)
	byDay := shape(func(at time.Duration) float64 { return (office(at) - 24) / 80 })
	for _, rate := range []shape{constant(3), byDay} {
		eachSeed(func(random *rand.Rand) {
			r := watch(rate.during(constant(0), stop).poisson(random), 3*week)
			r.wantFlagged(t, stop, learn.Low, 3*time.Hour, 0.4)
			r.wantQuiet(t, 9*day, 2, stop)
		})
	}
}

func TestAFrozenValueIsAnomalousAndSaysSo(t *testing.T) {
	t.Parallel()
	frozen := hours(12*day+7*time.Hour, 4)
	eachSeed(func(random *rand.Rand) {
		m := learn.New(learn.Settings{})
		r := feed(m, constant(70).blurred(random, 8).during(constant(66.2), frozen), period{0, frozen.to}, 5*time.Minute)
		r.wantFlagged(t, frozen, learn.Low, 2*time.Hour, 0.5)
		r.wantQuiet(t, 2*day, 1, frozen)
		if reason := r.explainLast(m); !strings.Contains(reason, "stopped changing") {
			t.Errorf("the reason is %q", reason)
		}
	})
}

func TestAShortJobThatIsMissedIsAnomalousAndALateOneIsNot(t *testing.T) {
	t.Parallel()
	for interval, length := range map[time.Duration]time.Duration{5 * time.Minute: 10 * time.Minute, time.Minute: 2 * time.Minute} {
		var runs []period
		for night := range 18 {
			start := time.Duration(night)*day + 4*time.Hour
			if night == 15 && length > 5*time.Minute {
				start += 10 * time.Minute
			}
			runs = append(runs, period{start, start + length})
		}
		eachSeed(func(random *rand.Rand) {
			m, missed := learn.New(learn.Settings{}), period{18*day + 4*time.Hour, 18*day + 4*time.Hour + 15*time.Minute + interval}
			r := feed(m, constant(30).during(constant(700), runs...).counted(random), period{0, missed.to}, interval)
			r.wantFlagged(t, missed, learn.Low, 15*time.Minute, 0)
			r.wantQuiet(t, 4*day, 1, missed)
			if got, want := r.explainLast(m), "the job that is usual for Friday 04:00 has not run"; got != want {
				t.Errorf("every %v: got %q, want %q", interval, got, want)
			}
		})
	}
}
