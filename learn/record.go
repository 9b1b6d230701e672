package learn

import "math"

// record is the aged maximum of one side of a view.
type record struct {
	best float64
	// pending is the maximum of the present stage. It is entered only when the stage ends, so
	// that a slow climb does not carry its own record along with it.
	pending float64
}

// records holds a record for each side of the views that have one. Low sides hold negated values.
type records struct {
	value, slow, departure     [2]record
	roughness                  record
	stageSamples, stageSeconds float64
}

const (
	// A stage lasts stageSeconds and leastStage samples, or for a young series, youngStage of its life.
	stageSeconds = 19.6 * hour
	leastStage   = 8.0
	youngStage   = 0.2
	// recordMemories is how many of Settings.Memory it takes for a record to fade.
	recordMemories = 1.4
	// One sample counts as no more than wildSpans times the range between the value's records,
	// which is taken as at least wildFloors floors. So a wild value does not blind the model.
	wildSpans  = 7.0
	wildFloors = 6
)

// span is the range between the lowest and the highest value on record.
func (r *records) span() float64 { return r.value[0].best + r.value[1].best }

func (r *records) wild(s *sample) float64 {
	return s.tick.limit(wildSpans * max(r.span(), wildFloors*s.forecast.floor))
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
	if r.stageSamples >= youngStage*float64(s.tick.samples) || r.stageSeconds >= stageSeconds && r.stageSamples >= leastStage {
		u.stageEnds, u.fade = true, min(0.5, r.stageSeconds/(recordMemories*memory))
		r.stageSamples, r.stageSeconds = 0, 0
	}
	u.both(&r.value, a.centre+clip(s.value-a.centre, s.wild))
	u.both(&r.slow, a.slow)
	u.both(&r.departure, clip(s.departure, s.wild))
	u.one(&r.roughness, a.roughness)
}

// recordUpdate is how one sample is entered in every record.
type recordUpdate struct {
	reset, atOnce, stageEnds bool
	// fade is how far an unbeaten record moves toward the maximum of the stage that ends.
	fade float64
}

func (u *recordUpdate) both(r *[2]record, value float64) {
	u.one(&r[0], -value)
	u.one(&r[1], value)
}

func (u *recordUpdate) one(r *record, value float64) {
	if value > r.pending || u.reset {
		r.pending = value
	}
	if u.atOnce && value > r.best || u.reset {
		r.best = value
	}
	if u.stageEnds {
		r.best = math.Max(r.pending, r.best+u.fade*(r.pending-r.best))
		r.pending = value
	}
}
