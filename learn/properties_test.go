package learn_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"homeostat/learn"
)

type reading struct {
	at    time.Time
	value float64
}

// readings draws a series with a daily shape, noise, spikes, shifts, gaps and changes of pace.
func readings(t *rapid.T) []reading {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	intervals := []time.Duration{100 * time.Millisecond, time.Minute, 5 * time.Minute, 20 * time.Minute, time.Hour}
	interval := rapid.SampledFrom(intervals).Draw(t, "interval")
	noise, daily := rapid.Float64Range(0.5, 30).Draw(t, "noise"), rapid.Float64Range(0, 1).Draw(t, "daily")
	out := make([]reading, rapid.IntRange(200, 1500).Draw(t, "samples"))
	var at time.Duration
	var shift float64
	for i := range out {
		value := shift + daily*office(at) + noise*random.NormFloat64()
		switch random.IntN(300) {
		case 0, 1:
			value += 500 * random.NormFloat64()
		case 2:
			shift += 100 * random.NormFloat64()
		case 3:
			at += time.Duration(random.IntN(72)) * time.Hour
		case 4:
			interval = intervals[random.IntN(len(intervals))]
		}
		at += interval
		out[i] = reading{origin().Add(at), value}
	}
	return out
}

func TestMirroringSwapsHighAndLow(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m, mirror := learn.New(learn.Settings{}), learn.New(learn.Settings{})
		for i, r := range readings(t) {
			v, w := m.Observe(r.at, r.value), mirror.Observe(r.at, -r.value)
			if strings.HasSuffix(m.Explain(r.at, v), "has not run") || strings.HasSuffix(mirror.Explain(r.at, w), "has not run") {
				return // A job adds load, so only that side can be missed.
			}
			if v.Expected != -w.Expected || v.Z != -w.Z || v.Direction != -w.Direction || v.Score != w.Score || v.Level != w.Level || v.Alert != w.Alert {
				t.Fatalf("sample %d: %+v, but mirrored %+v", i, v, w)
			}
		}
	})
}

func TestVerdictsDoNotDependOnUnits(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		// A power of two scales without rounding, so that no sample falls the other side of a limit.
		unit := math.Ldexp(1, rapid.IntRange(-30, 30).Draw(t, "power"))
		m, scaled := learn.New(learn.Settings{MinChange: 5}), learn.New(learn.Settings{MinChange: 5 * unit})
		for i, r := range readings(t) {
			v, w := m.Observe(r.at, r.value), scaled.Observe(r.at, r.value*unit)
			if v.Level != w.Level || v.Direction != w.Direction || v.Alert != w.Alert || math.Abs(v.Score-w.Score) > 1e-3*(1+v.Score) {
				t.Fatalf("sample %d: %+v, but scaled %+v", i, v, w)
			}
		}
	})
}

func marshal(t rapid.TB, m *learn.Model) []byte {
	data, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestCheckpointThenContinueEqualsNeverStopping(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		series := readings(t)
		stop := rapid.IntRange(0, len(series)-1).Draw(t, "stop")
		m := learn.New(learn.Settings{})
		for _, r := range series[:stop] {
			m.Observe(r.at, r.value)
		}
		restored, err := learn.Restore(marshal(t, m), learn.Settings{})
		if err != nil {
			t.Fatal(err)
		}
		for i, r := range series[stop:] {
			if v, w := m.Observe(r.at, r.value), restored.Observe(r.at, r.value); v != w {
				t.Fatalf("%d samples on: %+v, but restored %+v", i, v, w)
			}
		}
		if !bytes.Equal(marshal(t, m), marshal(t, restored)) {
			t.Fatal("the states differ")
		}
	})
}

func TestJudgeAgreesWithObserveAndChangesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m, asked := learn.New(learn.Settings{}), learn.New(learn.Settings{})
		for i, r := range readings(t) {
			asked.Judge(r.at.Add(day), 1e9)
			asked.Observe(r.at, math.NaN())
			if i > 0 {
				asked.Observe(asked.Last(), 1e9)
			}
			judged := asked.Judge(r.at, r.value)
			if v, w := m.Observe(r.at, r.value), asked.Observe(r.at, r.value); v != w || v != judged {
				t.Fatalf("sample %d: %+v, but %+v after other questions, and judged %+v", i, v, w, judged)
			}
		}
	})
}

func TestAnyFiniteValuesGiveFiniteVerdicts(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m, odd := learn.New(learn.Settings{}), rapid.SliceOfN(rapid.Float64(), 1, 5).Draw(t, "values")
		every := rapid.IntRange(1, 200).Draw(t, "every")
		for i, r := range readings(t) {
			if i%every == 0 {
				r.value = odd[i/every%len(odd)]
			}
			v := m.Observe(r.at, r.value)
			if sum := v.Expected + v.Stddev + v.Z + v.Score; math.IsNaN(sum) || math.IsInf(sum, 0) || v.Stddev <= 0 {
				t.Fatalf("sample %d: %+v", i, v)
			}
		}
		if _, err := learn.Restore(marshal(t, m), learn.Settings{}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestTenWeeksTeachAlmostWhatHalfAYearDoes(t *testing.T) {
	t.Parallel()
	noisy := shape(office).counted(rand.New(rand.NewPCG(1, 1)))
	old, rebuilt := learn.New(learn.Settings{}), learn.New(learn.Settings{})
	var apart, samples float64
	for at := time.Duration(0); at < 27*week; at += 5 * time.Minute {
		value := noisy(at)
		if v := old.Observe(origin().Add(at), value); at >= 16*week {
			if w := rebuilt.Observe(origin().Add(at), value); at >= 26*week {
				apart, samples = apart+math.Abs(v.Z-w.Z), samples+1
			}
		}
	}
	if apart /= samples; apart > 0.1 {
		t.Errorf("verdicts are %.2f deviations apart on average", apart)
	}
}
