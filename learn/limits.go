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

// restart makes the tails as quick to learn as they were at first.
func (t *tails) restart() {
	for side := range 2 {
		t.departure[side].samples, t.firstDay[side].samples, t.jump[side].samples = 0, 0, 0
	}
}

func (t *tail) learn(z float64) {
	t.samples++
	step := max(minStep, min(maxStep, youngSteps/t.samples))
	t.upper = track(t.upper, z, upperShare, step)
	t.far = track(t.far, z, farShare, 2*step)
}

// track is stochastic approximation: the quantile is at rest where share of the samples pass it.
func track(quantile, z, share, step float64) float64 {
	if z > quantile {
		return quantile * (1 + step)
	}
	return max(minQuantile, quantile*(1-step*share))
}

// heaviness is 1 for a light tail, and more for one where each record dwarfs the last.
func (t *tail) heaviness() float64 {
	if t.far <= lightRatio*t.upper || t.upper <= lightUpper {
		return 1
	}
	return min(maxHeavy, math.Sqrt(min(t.far/t.upper/lightRatio, math.Sqrt(t.upper/lightUpper))))
}

// limit is where anomalous begins: so many times the upper quantile, and further for a heavy tail.
func (t *tail) limit(times float64) float64 { return times * t.upper * t.heaviness() }

// excess is how many times the upper quantile is beyond what a light tail would have, if it is.
func (t *tail) excess(light float64) float64 { return max(1, t.upper/light) }

// record is the aged maximum of one side of a view.
type record struct {
	best float64
	// pending is the maximum of the present stage. It is entered only when the stage ends, so
	// that a slow climb does not carry its own record along with it.
	pending float64
	// twice is the aged height that has been reached in two stages that were not neighbours, and
	// earlier is best as it was when the stage before this one began.
	twice, earlier, last float64
}

// settledStages is how many stages must end before an anomaly has left the averages.
const settledStages = 3

// raise lifts the record to a height, as if that were a habit.
func (r *record) raise(to float64) { r.best, r.twice = max(r.best, to), max(r.twice, to) }

// records holds a record for each side of the views that have one. Low sides hold negated values.
type records struct {
	value, slow, departure     [2]record
	roughness                  record
	stageSamples, stageSeconds float64
	// calmStages counts the stages that have ended since the last rare sample, up to settledStages.
	calmStages int
}

func (r *records) learn(s *sample, memory float64) {
	a := &s.smoothed
	u := recordUpdate{
		// The first samples are compared with almost nothing, and leave no record.
		reset: s.tick.samples < recentSamples,
		// What has been reported is on record at once: it is news only while it grows.
		atOnce: s.rare || s.tick.samples < WarmUp,
	}
	r.stageSamples, r.stageSeconds = r.stageSamples+1, r.stageSeconds+s.tick.step
	if r.stageSamples >= youngStage*float64(s.tick.samples) || r.stageSeconds >= stageSeconds && r.stageSamples >= minStageSamples {
		u.stageEnds, u.fade = true, min(0.5, r.stageSeconds/(recordMemories*memory))
		r.stageSamples, r.stageSeconds, r.calmStages = 0, 0, min(r.calmStages+1, settledStages)
	}
	if s.rare {
		r.calmStages = 0
	}
	u.calm = r.calmStages == settledStages
	u.both(&r.value, a.centre+clip(s.value-a.centre, s.maxPull), a.centre)
	u.both(&r.slow, a.slow, a.centre)
	u.both(&r.departure, clip(s.departure, s.maxPull), 0)
	u.one(&r.roughness, a.roughness, 0)
}

// recordUpdate is how one sample is entered in every record.
type recordUpdate struct {
	reset, atOnce, stageEnds bool
	// calm is true if the stage holds no anomaly, nor the averages the remains of one.
	calm bool
	// fade is how far an unbeaten record moves toward the maximum of the stage that ends.
	fade float64
}

func (u *recordUpdate) both(r *[2]record, value, centre float64) {
	u.one(&r[0], -value, -centre)
	u.one(&r[1], value, centre)
}

func (u *recordUpdate) one(r *record, value, centre float64) {
	if value > r.pending || u.reset {
		r.pending = value
	}
	if u.atOnce && value > r.best || u.reset {
		r.best = value
	}
	if u.reset {
		r.twice, r.earlier, r.last = value, value, value
	}
	if u.stageEnds {
		habit := r.pending
		if !u.calm {
			habit = min(habit, r.earlier)
		}
		r.twice = max(habit, r.twice+u.fade*(habit-r.twice))
		r.best = max(r.pending, r.best+u.fade*(r.pending-r.best))
		if r.pending <= r.earlier {
			r.best = min(r.best, r.twice+onceMargin*math.Abs(r.twice-centre))
		}
		r.earlier, r.last = r.last, r.best
		r.pending = value
	}
}
