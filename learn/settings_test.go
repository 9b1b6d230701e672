package learn_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"homeostat/learn"
)

// trained has seen five weeks of the office. The time given is the Sunday 03:00 that they end with.
func trained(s learn.Settings) (*learn.Model, time.Time) {
	m, end := learn.New(s), 5*week+6*day+3*time.Hour
	feed(m, shape(office).counted(rand.New(rand.NewPCG(1, 1))), period{0, end}, 5*time.Minute)
	return m, origin().Add(end)
}

func TestNothingIsSetWhileWarmingUp(t *testing.T) {
	t.Parallel()
	r := watch(constant(0).during(constant(1e6), hours(9*time.Hour, 0.2)), 11*time.Hour)
	for i, v := range r {
		if warming := i < learn.WarmUp; warming != (v.Level == learn.Learning) || warming && (v.Alert || v.Direction != 0) {
			t.Fatalf("sample %d: %+v", i, v)
		}
	}
}

func TestMinimumChangeCapsTheLevel(t *testing.T) {
	t.Parallel()
	m, now := trained(learn.Settings{MinChange: 500})
	if v := m.Judge(now, 300); v.Level != learn.Dev1 || !v.Micro || v.Direction != learn.High || v.Alert || v.Leap || v.Score >= 1 {
		t.Errorf("under the minimum: %+v", v)
	}
	if v := m.Judge(now, 600); v.Level != learn.Anomalous || v.Micro || !v.Alert {
		t.Errorf("over the minimum: %+v", v)
	}
}

func TestOnlyTheChosenDirectionIsAnomalous(t *testing.T) {
	t.Parallel()
	m, now := trained(learn.Settings{Direction: learn.Low})
	if high, low := m.Judge(now, 300), m.Judge(now, -300); high.Level != learn.Dev3 || high.Alert || low.Level != learn.Anomalous {
		t.Errorf("high: %+v, low: %+v", high, low)
	}
}

func TestSensitivityMultipliesTheScore(t *testing.T) {
	t.Parallel()
	m, now := trained(learn.Settings{})
	usual := m.Judge(now, 47)
	m.Configure(learn.Settings{Sensitivity: 3})
	if keen := m.Judge(now, 47); usual.Level != learn.Dev3 || keen.Level != learn.Anomalous || math.Abs(keen.Score-3*usual.Score) > 1e-9 {
		t.Errorf("usual: %+v, keen: %+v", usual, keen)
	}
}

func TestAShorterMemoryFollowsAChangeSooner(t *testing.T) {
	t.Parallel()
	lunch := func(at time.Duration) float64 {
		return constant(100).during(constant(120), hours(12*time.Hour, 1))(at % day)
	}
	learned := func(memory time.Duration) float64 {
		m := learn.New(learn.Settings{Memory: memory})
		s := constant(100).during(lunch, period{6 * week, 7 * week}).blurred(rand.New(rand.NewPCG(1, 1)), 5)
		feed(m, s, period{0, 6*week + 3*day}, time.Minute)
		return m.Expect(origin().Add(3*day + 750*time.Minute)).Expected
	}
	if short, long := learned(3*day), learned(8*week); short < 116 || long > 108 {
		t.Errorf("three days after a change from 100 to 120, short memory expects %.0f and long %.0f", short, long)
	}
}

func TestVerdictsAreExplained(t *testing.T) {
	t.Parallel()
	m, now := trained(learn.Settings{Holidays: []learn.Date{{2026, time.November, 9}}})
	for _, c := range []struct {
		at    time.Time
		times float64
		want  string
	}{
		{now, 1, "as usual for Sunday 03:00"},
		{now, 9, "9x the usual for Sunday 03:00"},
		{now, 40, "40x the usual for Sunday 03:00; no earlier day in 5 weeks went so high"},
		{now, 0.25, "25% of the usual for Sunday 03:00; no earlier day in 5 weeks went so low"},
		{now.Add(day), 1, "as usual for a holiday at 03:00"},
	} {
		if got := m.Explain(c.at, m.Judge(c.at, c.times*m.Expect(c.at).Expected)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	young := learn.New(learn.Settings{})
	if got := young.Explain(now, young.Observe(now, 1)); got != "still learning: 1 of 120 samples" {
		t.Errorf("got %q", got)
	}
}

func TestTheDistributionAboutTheMean(t *testing.T) {
	t.Parallel()
	busy, _ := trained(learn.Settings{})
	var total, within float64
	for _, bin := range busy.Distribution().Bins {
		total += bin.Share
		if math.Abs(bin.Z) <= 1 {
			within += bin.Share
		}
	}
	if entropy := busy.Distribution().Entropy; math.Abs(total-1) > 1e-9 || within < 0.6 || within > 0.8 || entropy < 70 || entropy > 85 {
		t.Errorf("shares total %v, %v within a deviation, entropy %v", total, within, entropy)
	}
	idle := learn.New(learn.Settings{})
	feed(idle, constant(3), period{0, day}, time.Minute)
	if d := idle.Distribution(); len(d.Bins) == 0 || d.Entropy != 0 {
		t.Errorf("a constant has %+v", d)
	}
}
