package learn

import (
	"math"
	"slices"
	"time"
)

// WarmUp is how many samples a model learns before it gives any level but Learning.
const WarmUp = 120

// firstSamples holds the warm-up. No sample in it can be judged, so a flood there would be learned
// as normal. At its end it is looked over, and learned again without the flood if there was one.
type firstSamples struct {
	times  [WarmUp]int64 // Unix milliseconds
	values [WarmUp]float64
}

func (m *Model) warmUp(s *sample) {
	first := m.first
	first.times[s.tick.samples], first.values[s.tick.samples] = s.tick.time, s.value
	if m.pace.samples < WarmUp {
		return
	}
	if m.first = nil; !first.dropFlood() {
		return
	}
	schedule := m.schedule
	m.reset()
	m.schedule = schedule
	for i, value := range first.values {
		m.Observe(time.UnixMilli(first.times[i]), value)
	}
}

// dropFlood replaces one unbroken run of values that dwarf all the others, and reports whether there
// was one. More runs than one are the series' habit.
func (f *firstSamples) dropFlood() bool {
	var sizes [WarmUp]float64
	for i, value := range f.values {
		sizes[i] = math.Abs(value)
	}
	sorted := sizes
	slices.Sort(sorted[:])
	// The flood is what lies over the highest wide gap, with a quarter of the samples at least under it.
	top := WarmUp - 1
	for top >= WarmUp/4 && sorted[top] <= floodTimes*sorted[top-1] {
		top--
	}
	if top < WarmUp/4 {
		return false
	}
	from := slices.IndexFunc(sizes[:], func(size float64) bool { return size >= sorted[top] })
	to := from + WarmUp - top
	if slices.Min(sizes[from:to]) < sorted[top] {
		return false
	}
	// Its place is taken by the samples next to it, back and forth, which have the right level and noise.
	edge, step, room := from-1, -1, from
	if from < WarmUp-to {
		edge, step, room = to, 1, WarmUp-to
	}
	for i := range to - from {
		f.values[from+i] = f.values[edge+step*(i%min(room, recentSamples))]
	}
	return true
}
