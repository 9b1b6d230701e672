package learn

import "math"

// tail follows two high quantiles of one side of a scaled view. It is robust: a wild value moves
// it no more than a merely large one, so a fault that comes again is caught again.
type tail struct {
	// upper is passed by upperShare of the samples, and far by farShare.
	upper, far float64
	samples    float64
}

// tails holds a tail for each side of the views that have one.
type tails struct {
	// departure is kept apart for times of day not yet seen, so that the first day's large
	// errors do not blunt the days after it.
	departure, firstDay, jump [2]tail
}

const (
	upperShare = 0.008
	farShare   = 0.001
	// The quantiles start at firstUpper and firstFar, and never fall under leastQuantile.
	firstUpper    = 1.8
	firstFar      = 4.5
	leastQuantile = 1.6
	// A sample past a quantile raises it by a step: youngSteps divided by the samples seen, within
	// [leastStep, mostStep].
	youngSteps = 50.0
	leastStep  = 0.004
	mostStep   = 0.06
	// A tail is heavy by how far far/upper is over lightRatio, but only as far as upper is over
	// lightUpper: a few faults on a tight band do not make it heavy.
	lightRatio = 1.2
	lightUpper = 2.7
	mostHeavy  = 1.27
)

func newTails() tails {
	first := [2]tail{{upper: firstUpper, far: firstFar}, {upper: firstUpper, far: firstFar}}
	return tails{departure: first, firstDay: first, jump: first}
}

func (t *tails) ofDeparture(s *sample) *[2]tail {
	if s.outlook.known {
		return &t.departure
	}
	return &t.firstDay
}

func (t *tails) learn(s *sample) {
	if s.tick.samples < recentSamples {
		return
	}
	side, departure := s.direction.side(), t.ofDeparture(s)
	departure[side].learn(s.departureZ)
	departure[1-side].learn(0)
	t.jump[side].learn(s.jump.z)
	t.jump[1-side].learn(0)
}

// reopen makes the tails as quick to learn as they were at first.
func (t *tails) reopen() {
	for side := range 2 {
		t.departure[side].samples, t.firstDay[side].samples, t.jump[side].samples = 0, 0, 0
	}
}

func (t *tail) learn(z float64) {
	t.samples++
	step := max(leastStep, min(mostStep, youngSteps/t.samples))
	t.upper = track(t.upper, z, upperShare, step)
	t.far = track(t.far, z, farShare, 2*step)
}

// track is stochastic approximation: the quantile is at rest where share of the samples pass it.
func track(quantile, z, share, step float64) float64 {
	if z > quantile {
		return quantile * (1 + step)
	}
	return max(leastQuantile, quantile*(1-step*share))
}

// heaviness is 1 for a light tail, and more for one where each record dwarfs the last.
func (t *tail) heaviness() float64 {
	if t.far <= lightRatio*t.upper || t.upper <= lightUpper {
		return 1
	}
	return min(mostHeavy, math.Sqrt(min(t.far/t.upper/lightRatio, math.Sqrt(t.upper/lightUpper))))
}

// limit is where anomalous begins: so many times the upper quantile, and further for a heavy tail.
func (t *tail) limit(times float64) float64 { return times * t.upper * t.heaviness() }

// excess is how many times the upper quantile is beyond what a light tail would have, if it is.
func (t *tail) excess(light float64) float64 { return max(1, t.upper/light) }
