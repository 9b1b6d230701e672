package learn

import "math"

// This file finds what is absent while every sample looks ordinary: change, or a job.

// freeze follows runs of equal values, to find a value that has frozen or a count that has stopped.
type freeze struct {
	// length counts the repeats in the present run, each by how lively its time of the week is.
	length  float64
	seconds float64
	// longest holds the aged lengths of the two longest runs before it, the longer first.
	longest [2]float64
}

// with gives the runs once they include s. previous is the value before it.
func (f freeze) with(s *sample, previous, seriesSpread, memory float64) freeze {
	if s.value == previous && !s.tick.gap {
		if s.outlook.known && !s.outlook.borrowed {
			lively := min(2, s.outlook.nearSpread/max(seriesSpread, s.forecast.floor, float64(s.resolution)))
			f.length += lively * lively
		}
		f.seconds += s.tick.step
		return f
	}
	keep := memory / (memory + s.tick.step/freezeMemories)
	first, second := keep*f.longest[0], keep*f.longest[1]
	return freeze{longest: [2]float64{max(first, f.length), max(second, min(first, f.length))}}
}

// strength is the run's length over its limit. A series must have lived through whole days before
// a run can be called too long, and after a day the frozen value is the new normal.
func (f *freeze) strength(s *sample) float64 {
	if f.length == 0 || f.seconds > acceptSeconds || s.tick.age-f.seconds < freezeAge {
		return 0
	}
	usual := min(f.longest[0], freezeMargin*(f.longest[1]+1))
	return min(cube(f.length/(freezeMargin*usual+freezeSamples)), 2)
}

// attendance checks that the jobs in the profile do run. The envelope forgives each sample of a
// job that may be late, so one that is shorter than the envelope would never be missed.
type attendance struct {
	// highest holds the highest value in each of the latest slots, the present one first.
	highest [2*reach + 1]float64
	// slots is how many of them have followed one another without a gap.
	slots int
	// missRate is the aged share of due jobs that did not run.
	missRate float64
}

// check says whether a job was due reach slots ago, and whether it has failed to show since, or as
// long before. It answers for the first sample in a slot.
func (a *attendance) check(s *sample) (due, missed bool) {
	o, f := &s.outlook, &s.forecast
	height := o.dueMean - o.mean
	if !s.newSlot || a.slots < len(a.highest) || s.tick.gap || height < dueNoises*max(f.floor, spreadToStddev*o.quietSpread) {
		return false, false
	}
	seen := s.value
	for _, value := range a.highest[:2*reach] {
		seen = max(seen, value)
	}
	return true, seen-f.expected < missedShare*height
}

func (a *attendance) learn(s *sample) {
	if s.due {
		a.missRate *= 1 - missGain
		if s.missed {
			a.missRate += missGain
		}
	}
	if s.tick.gap || s.tick.elapsed > 2*slotSeconds {
		a.slots = 0
	}
	if s.newSlot {
		copy(a.highest[1:], a.highest[:])
		a.highest[0], a.slots = s.value, min(a.slots+1, len(a.highest))
	}
	a.highest[0] = math.Max(a.highest[0], s.value)
}
