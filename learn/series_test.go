package learn_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"homeostat/learn"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// origin is a Monday at midnight, UTC. Berlin's clocks go back 27 days later.
func origin() time.Time { return time.Date(2026, time.September, 28, 0, 0, 0, 0, time.UTC) }

// A shape gives a series' value at a time since origin. NaN is no sample.
type shape func(at time.Duration) float64

// period is a stretch of time since origin.
type period struct{ from, to time.Duration }

func hours(from time.Duration, n float64) period {
	return period{from, from + time.Duration(n*float64(time.Hour))}
}

func (p period) has(at time.Duration) bool { return p.from <= at && at < p.to }

// office is connections to a server that is busy in working hours.
func office(at time.Duration) float64 {
	hour, peak := (at % day).Hours(), 360.0
	if at%week >= 5*day {
		peak = 25
	}
	open := 1 / (1 + math.Exp(2*(8-hour))) / (1 + math.Exp(1.5*(hour-17.5)))
	return 24 + peak*open
}

func constant(value float64) shape { return func(time.Duration) float64 { return value } }

// during replaces the shape by another in some periods.
func (s shape) during(other shape, periods ...period) shape {
	return func(at time.Duration) float64 {
		for _, p := range periods {
			if p.has(at) {
				return other(at)
			}
		}
		return s(at)
	}
}

func (s shape) times(factor float64) shape {
	return func(at time.Duration) float64 { return factor * s(at) }
}

// counted adds the noise of a count of independent events.
func (s shape) counted(random *rand.Rand) shape {
	return func(at time.Duration) float64 {
		mean := s(at)
		return math.Abs(math.Round(mean + math.Sqrt(mean)*random.NormFloat64()))
	}
}

// blurred adds Gaussian noise.
func (s shape) blurred(random *rand.Rand, stddev float64) shape {
	return func(at time.Duration) float64 { return s(at) + stddev*random.NormFloat64() }
}

type judged struct {
	learn.Verdict
	at time.Duration
}

// run is a model's verdicts, in order.
type run []judged

func feed(m *learn.Model, s shape, p period, interval time.Duration) run {
	var r run
	for at := p.from; at < p.to; at += interval {
		if value := s(at); !math.IsNaN(value) {
			r = append(r, judged{m.Observe(origin().Add(at), value), at})
		}
	}
	return r
}

// watch runs a new default model over the shape, sampled every five minutes.
func watch(s shape, length time.Duration) run {
	return feed(learn.New(learn.Settings{}), s, period{0, length}, 5*time.Minute)
}

// wantFlagged requires one incident in p, opened within delay, that covers share of its samples.
func (r run) wantFlagged(t *testing.T, p period, d learn.Direction, delay time.Duration, share float64) {
	t.Helper()
	var samples, flagged, alerts float64
	first := time.Duration(math.MaxInt64)
	for _, v := range r {
		if !p.has(v.at) {
			continue
		}
		samples++
		if v.Level == learn.Anomalous && v.Direction == d {
			flagged, first = flagged+1, min(first, v.at-p.from)
		}
		if v.Alert {
			alerts++
		}
	}
	if first > delay || flagged < share*samples || alerts < 1 || alerts > 2 {
		t.Errorf("fault at %v: %v of %v samples anomalous %v, the first after %v, with %v alerts", p.from, flagged, samples, d, first, alerts)
	}
}

// wantQuiet allows so many anomalous samples from a time on, outside faults and the hour after each.
func (r run) wantQuiet(t *testing.T, from time.Duration, allowed int, faults ...period) {
	t.Helper()
	var stray []judged
next:
	for _, v := range r {
		for _, f := range faults {
			if (period{f.from, f.to + time.Hour}).has(v.at) {
				continue next
			}
		}
		if v.at >= from && v.Level == learn.Anomalous {
			stray = append(stray, v)
		}
	}
	if len(stray) > allowed {
		t.Errorf("%d anomalous samples in quiet time, %d allowed: %+v", len(stray), allowed, stray[:min(len(stray), 3)])
	}
}

// eachSeed runs a check on several draws of its noise.
func eachSeed(check func(random *rand.Rand)) {
	for seed := range uint64(3) {
		check(rand.New(rand.NewPCG(seed, 7)))
	}
}

// tide is a load that never sleeps, and is four times as high in the afternoon as at night.
func tide(at time.Duration) float64 { return 750 - 450*math.Cos(2*math.Pi*((at%day).Hours()-3)/24) }

func (r run) explainLast(m *learn.Model) string {
	last := r[len(r)-1]
	return m.Explain(origin().Add(last.at), last.Verdict)
}
