package learn

import (
	"math"
	"time"
)

const (
	// cadenceGain is how fast the usual interval follows the intervals seen.
	cadenceGain = 1 / 10.
	// A pause is a gap when it is longer than gapSeconds plus gapIntervals usual intervals.
	gapSeconds   = 30 * minute
	gapIntervals = 3
	// Samples have become finer after finerRun in a row, each within 1/finerTimes of the usual
	// interval. A restart or a repeated time makes a shorter run.
	finerTimes = 4
	finerRun   = 5
	// maxFiner caps how much finer they are taken to be.
	maxFiner = 16
	// settleSeconds is how long finer samples are given the benefit of the doubt: until every
	// slot has been seen at the new pace.
	settleSeconds = week
)

// pace is how often samples come, and how much time they cover.
type pace struct {
	samples int64
	last    int64   // Unix milliseconds
	age     float64 // seconds, gaps left out
	cadence float64 // the usual interval, in seconds, an hour at most
	quick   int     // samples in a row that came much too soon
	// finer is by how many times samples last became finer, and finerAge the age then.
	finer, finerAge float64
}

// tick is one sample's place in time.
type tick struct {
	time    int64 // Unix milliseconds
	samples int64 // learned before this one
	age     float64
	cadence float64
	// elapsed is the seconds since the last sample; step is the part of it that counts as seen.
	elapsed, step float64
	gap           bool
	// widen is over 1 for a sample that came much sooner than those before it.
	widen float64
}

func (p *pace) tick(time int64) tick {
	t := tick{time: time, samples: p.samples, age: p.age, cadence: p.cadence, widen: 1}
	if p.samples == 0 {
		return t
	}
	t.elapsed = float64(time-p.last) / 1000
	if t.elapsed <= 0 {
		t.elapsed = p.cadence
	}
	if p.cadence == 0 { // No interval has been seen, if only because the clock was set back.
		t.cadence = min(t.elapsed, hour)
	}
	t.step = min(t.elapsed, 2*t.cadence)
	t.gap = t.elapsed > gapSeconds+gapIntervals*t.cadence
	if t.elapsed*finerTimes < t.cadence {
		t.widen = widening(t.cadence / t.elapsed)
	}
	return t
}

// advance counts a sample. If samples have just become finer, it says by how many times.
func (p *pace) advance(t tick) (finer float64) {
	p.samples, p.last, p.age = p.samples+1, t.time, p.age+t.step
	if t.widen == 1 {
		p.quick, p.cadence = 0, t.cadence+cadenceGain*(min(t.step, hour)-t.cadence)
		return 0
	}
	if p.quick++; p.quick < finerRun {
		return 0
	}
	finer, p.quick, p.cadence = p.cadence/t.elapsed, 0, t.elapsed
	if p.samples < WarmUp {
		return 0
	}
	p.finer, p.finerAge = finer, p.age
	return finer
}

// tolerance divides scores for some days after samples became finer: an average of n samples
// can hide a burst n times its size, and the wider bands cover only the root of that. It runs out
// as the series stays away from its band, since what lasts would have shown in the averages too.
func (p *pace) tolerance(t tick, awaySeconds float64) float64 {
	left := 1 - (p.age-p.finerAge)/settleSeconds
	if p.finer == 0 || left <= 0 {
		return t.widen
	}
	hidden := max(0, 1-2*awaySeconds/(p.finer*p.cadence))
	return t.widen * (1 + widening(p.finer)*left*hidden)
}

func (p *pace) lastTime() time.Time {
	if p.samples == 0 {
		return time.Time{}
	}
	return time.UnixMilli(p.last)
}

// window gives a span of time in milliseconds. It shrinks with intervals under a minute, and is
// at least a few intervals, so that it always holds a reasonable number of samples.
func (t *tick) window(seconds float64) int64 {
	return int64(1000 * max(seconds*min(1, t.cadence/minute), 2.5*t.cadence))
}

// widening is how much noisier independent samples are than averages of so many.
func widening(times float64) float64 { return math.Sqrt(min(times, maxFiner)) }

// gain is the weight of this sample in an average over about so many seconds plus so many
// samples. Naming both keeps the average meaningful from 100 ms to an hour.
func (t *tick) gain(seconds, samples float64) float64 {
	return t.step / (seconds + t.step*samples)
}

// startupGain is gain, but a plain mean until the series is older than the average.
func (t *tick) startupGain(seconds, samples float64) float64 {
	return max(t.gain(seconds, samples), 1/float64(t.samples+1))
}

// trustedFrom is how many samples it takes for a scale to be fit to clip by.
const trustedFrom = 30

// limit is the given limit once scales can be trusted, and no limit before.
func (t *tick) limit(limit float64) float64 {
	if t.samples < trustedFrom {
		return math.Inf(1)
	}
	return limit
}
