package learn_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"homeostat/learn"
)

// onDays is an hour's job at 21:00 on the days that are due.
func onDays(due func(date time.Time) bool) shape {
	return func(at time.Duration) float64 {
		if now := origin().Add(at); now.Hour() == 21 && due(now) {
			return 800
		}
		return 40
	}
}

func monthEnd(date time.Time) bool { return date.AddDate(0, 0, 1).Day() == 1 }

func every(cycle time.Duration) shape {
	return func(at time.Duration) float64 {
		if (at+7*time.Hour)%cycle < 40*time.Minute {
			return 800
		}
		return 40
	}
}

func TestJobsOutsideTheWeekAreLearnedAndNamed(t *testing.T) {
	t.Parallel()
	for reason, c := range map[string]struct {
		job       shape
		learnedBy time.Duration
	}{
		"the last day of the month":      {onDays(monthEnd), 65 * day},
		"day 15 of the month":            {onDays(func(d time.Time) bool { return d.Day() == 15 }), 50 * day},
		"the first Sunday of the month":  {onDays(func(d time.Time) bool { return d.Day() <= 7 && d.Weekday() == time.Sunday }), 35 * day},
		"the last Tuesday of the month":  {onDays(func(d time.Time) bool { return d.AddDate(0, 0, 7).Day() <= 7 && d.Weekday() == time.Tuesday }), 60 * day},
		"a job that runs every 36 hours": {every(36 * time.Hour), 14 * day},
		"a job that runs every 10 days":  {every(10 * day), 30 * day},
		"a job that runs every 14 days":  {every(14 * day), 6 * week},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			end := c.learnedBy + 70*day
			for c.job(end-10*time.Minute) < 800 {
				end += 10 * time.Minute
			}
			m := learn.New(learn.Settings{})
			r := feed(m, c.job.counted(rand.New(rand.NewPCG(1, 1))), period{0, end}, 10*time.Minute)
			r.wantQuiet(t, c.learnedBy, 1)
			if got := r.explainLast(m); got != "as usual for "+reason {
				t.Errorf("the reason is %q", got)
			}
		})
	}
}

func TestAMonthlyJobExcusesNeitherAnotherDayNorAFlood(t *testing.T) {
	t.Parallel()
	midMonth, flood := hours(78*day+21*time.Hour, 1), hours(94*day+21*time.Hour, 1) // 15 and 31 December
	r := watch(onDays(monthEnd).during(constant(800), midMonth).during(constant(8000), flood).counted(rand.New(rand.NewPCG(1, 1))), 95*day)
	r.wantFlagged(t, midMonth, learn.High, 0, 1)
	r.wantFlagged(t, flood, learn.High, 0, 1)
}

func TestTheScheduleSurvivesARebuild(t *testing.T) {
	t.Parallel()
	// The five weeks that are learned again hold one month end, which alone teaches nothing.
	s, history, next := onDays(monthEnd).counted(rand.New(rand.NewPCG(1, 1))), period{80 * day, 115 * day}, period{115 * day, 130 * day}
	old, rebuilt, plain := learn.New(learn.Settings{}), learn.New(learn.Settings{}), learn.New(learn.Settings{})
	feed(old, s, period{0, history.to}, 10*time.Minute)
	saved := old.Schedule()
	if err := rebuilt.SetSchedule(saved); err != nil || len(saved) > 345 {
		t.Fatalf("%d bytes: %v", len(saved), err)
	}
	feed(rebuilt, s, period{history.from, next.to}, 10*time.Minute).wantQuiet(t, history.from+4*day, 1)
	if alerts(feed(plain, s, period{history.from, next.to}, 10*time.Minute), next.from) == 0 {
		t.Error("without the schedule, the month end raised no alert")
	}
	if rebuilt.SetSchedule(saved[:len(saved)-1]) == nil {
		t.Error("a damaged schedule was taken")
	}
}
