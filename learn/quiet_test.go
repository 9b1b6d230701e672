package learn_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"homeostat/learn"
)

func TestOrdinaryWeeksAreQuietAndTheirLevelsCalibrated(t *testing.T) {
	t.Parallel()
	r := feed(learn.New(learn.Settings{}), shape(office).counted(rand.New(rand.NewPCG(1, 1))), period{0, 4 * week}, time.Minute)
	r.wantQuiet(t, 8*day, 1)
	var dev2, dev3 float64
	late := r[len(r)/2:]
	for _, v := range late {
		if v.Level >= learn.Dev2 {
			dev2 += 100 / float64(len(late))
		}
		if v.Level >= learn.Dev3 {
			dev3 += 100 / float64(len(late))
		}
	}
	if dev2 < 3 || dev2 > 9 || dev3 < 0.2 || dev3 > 2 {
		t.Errorf("dev2 held %.1f%% of the time and dev3 %.1f%%", dev2, dev3)
	}
}

func TestTheLearnedWeekIsTheTrueOne(t *testing.T) {
	t.Parallel()
	m := learn.New(learn.Settings{})
	feed(m, shape(office).counted(rand.New(rand.NewPCG(1, 1))), period{0, 5 * week}, time.Minute)
	for at := 150 * time.Second; at < week; at += 5 * time.Minute {
		band, mean := m.Expect(origin().Add(at)), office(at)
		stddev := math.Sqrt(mean)
		if !band.Known || math.Abs(band.Expected-mean) > stddev || band.Stddev < stddev/1.6 || band.Stddev > stddev*1.6 {
			t.Fatalf("at %v: %+v, want %.1f ± %.1f", at, band, mean, stddev)
		}
	}
}

func TestAWeeklyJobIsLearnedByItsFourthRun(t *testing.T) {
	t.Parallel()
	for weekday := range 7 {
		job := func(at time.Duration) float64 {
			return constant(40).during(constant(800), hours(time.Duration(weekday)*day+22*time.Hour, 1))(at % week)
		}
		watch(shape(job).counted(rand.New(rand.NewPCG(uint64(weekday), 1))), 6*week).wantQuiet(t, 3*week, 0)
	}
}

func TestALastingChangeBecomesNormal(t *testing.T) {
	t.Parallel()
	for _, to := range []float64{0, 500, 50_000} {
		eachSeed(func(random *rand.Rand) {
			settling := period{15 * day, 18 * day}
			r := watch(constant(250).during(constant(to), period{settling.from, 5 * week}).counted(random), 5*week)
			if !r[settling.from/(5*time.Minute)].Alert {
				t.Errorf("a change to %v raised no alert", to)
			}
			r.wantQuiet(t, 2*day, 1, settling)
			if last := r[len(r)-1]; math.Abs(last.Expected-to) > 1+to/20 {
				t.Errorf("expects %v, long after a change to %v", last.Expected, to)
			}
		})
	}
}

func TestSteadyGrowthIsQuiet(t *testing.T) {
	t.Parallel()
	eachSeed(func(random *rand.Rand) {
		growing := shape(func(at time.Duration) float64 { return 20 + 0.01*at.Hours() })
		watch(growing.blurred(random, 0.02), 6*week).wantQuiet(t, 4*day, 2)
	})
}

func TestHeavyTailsAreSeldomAnomalous(t *testing.T) {
	t.Parallel()
	eachSeed(func(random *rand.Rand) {
		watch(func(time.Duration) float64 { return math.Exp(1.2 * random.NormFloat64()) }, 6*week).wantQuiet(t, week, 3)
	})
}

func TestDaysSwitchedOffAreNoAnomaly(t *testing.T) {
	t.Parallel()
	eachSeed(func(random *rand.Rand) {
		off := period{15*day + 2*time.Hour, 18*day + 12*time.Hour}
		watch(shape(office).counted(random).during(constant(math.NaN()), off), 4*week).wantQuiet(t, 8*day, 1)
	})
}

func TestJobsFollowLocalTimeAcrossDaylightSaving(t *testing.T) {
	t.Parallel()
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	job := shape(func(at time.Duration) float64 {
		if origin().Add(at).In(berlin).Hour() == 9 {
			return 800
		}
		return 40
	})
	for _, weeks := range []period{{0, 5 * week}, {23 * week, 28 * week}} {
		noisy := job.counted(rand.New(rand.NewPCG(1, 1)))
		feed(learn.New(learn.Settings{Zone: berlin}), noisy, weeks, 5*time.Minute).wantQuiet(t, weeks.from+4*day, 0)
		if alerts(feed(learn.New(learn.Settings{}), noisy, weeks, 5*time.Minute), weeks.from+2*week) == 0 {
			t.Error("in UTC the job moves by an hour, and that raised no alert")
		}
	}
}

func alerts(r run, from time.Duration) (n int) {
	for _, v := range r {
		if v.Alert && v.at >= from {
			n++
		}
	}
	return n
}

func TestAHolidayIsJudgedAsASundayAndDoesNotSpoilItsWeekday(t *testing.T) {
	t.Parallel()
	closed := func(at time.Duration) float64 { return office(6*day + at%day) }
	s := shape(office).during(closed, hours(16*day, 24), hours(23*day, 24)).counted(rand.New(rand.NewPCG(1, 1)))
	m := learn.New(learn.Settings{Holidays: []learn.Date{{2026, time.October, 21}, {2026, time.October, 14}}})
	feed(m, s, period{0, 4 * week}, 5*time.Minute).wantQuiet(t, 8*day, 0)
	noon := 30*day + 12*time.Hour
	if got := m.Expect(origin().Add(noon)).Expected; math.Abs(got-office(noon)) > 20 {
		t.Errorf("expects %.0f on the next Wednesday at noon, want %.0f", got, office(noon))
	}
	if alerts(watch(s, 4*week), 8*day) == 0 {
		t.Error("the same days, not listed, raised no alert")
	}
}

func TestAveragesDoNotTeachABandTooNarrowForSamples(t *testing.T) {
	t.Parallel()
	eachSeed(func(random *rand.Rand) {
		// A burst in the first minute of each hour is a tenth as high in a ten-minute average.
		fine := shape(func(at time.Duration) float64 {
			if at%time.Hour == 0 {
				return 2 * office(at)
			}
			return office(at)
		}).counted(random)
		averaged := func(at time.Duration) (mean float64) {
			for i := range 10 {
				mean += fine(at-time.Duration(i)*time.Minute) / 10
			}
			return mean
		}
		m, fault := learn.New(learn.Settings{}), hours(3*week+day+3*time.Hour, 0.5)
		feed(m, averaged, period{0, 3 * week}, 10*time.Minute)
		mild := hours(3*week+3*time.Hour, 0.5)
		r := feed(m, fine.during(constant(3000), fault).during(constant(150), mild), period{3*week - 9*time.Minute, 4 * week}, time.Minute)
		r.wantQuiet(t, 0, 2, fault, mild) // of 168 bursts
		r.wantFlagged(t, mild, learn.High, 5*time.Minute, 0.8)
		r.wantFlagged(t, fault, learn.High, 0, 0.9)
	})
}

func TestAJobOfOneMinuteIsLearned(t *testing.T) {
	t.Parallel()
	for every, learnedBy := range map[time.Duration]time.Duration{15 * time.Minute: 2 * day, time.Hour: 3 * day, day: 4 * day, week: 3 * week} {
		eachSeed(func(random *rand.Rand) {
			job := shape(func(at time.Duration) float64 {
				if (at+47*time.Minute)%every == 0 {
					return 2000
				}
				return 40
			})
			stray := hours(learnedBy+9*day+200*time.Minute, 0.01)
			r := feed(learn.New(learn.Settings{}), job.during(constant(2000), stray).counted(random), period{0, learnedBy + 2*week}, time.Minute)
			r.wantQuiet(t, learnedBy, 1, stray)
			if every >= day {
				r.wantFlagged(t, stray, learn.High, 0, 1)
			}
		})
	}
}
