package learn

import "math"

// excursion follows a series from a rare sample until it is back in its band. The longer it
// lasts, the stranger a sample must be to stay anomalous; after a day it is the new normal.
type excursion struct {
	direction Direction // zero when there is none
	rare      bool      // whether the latest sample was
	seconds   float64   // how long it has lasted
	// residual is the recent mean residual: where the series has gone to.
	residual float64
}

const (
	maxDoublings = 60
	// acceptSeconds is when a change is taken to be lasting.
	acceptSeconds = day
)

// rareNow reports whether the latest sample was rare, in this direction.
func (e *excursion) rareNow(d Direction) bool { return e.rare && e.direction == d }

// tolerance divides the score of a sample in this direction.
func (e *excursion) tolerance(d Direction) float64 {
	if d != e.direction {
		return 1
	}
	return math.Exp2(min(e.seconds/doublingSeconds, maxDoublings))
}

// learn reports a lasting change, with the shift of level that accepts it.
func (e *excursion) learn(s *sample) (shift float64, lasting bool) {
	recent := s.jump.median - s.forecast.expected
	if s.rare && e.direction != s.direction {
		*e = excursion{direction: s.direction, residual: recent}
	}
	if e.direction == 0 {
		return 0, false
	}
	e.rare, e.seconds = s.rare, e.seconds+s.tick.step
	e.residual += s.tick.gain(residualSeconds, residualSamples) * (recent - e.residual)

	sign := float64(e.direction)
	if !s.rare && max(sign*recent, sign*s.residual) < backScales*s.forecast.scale {
		*e = excursion{}
	} else if e.seconds > acceptSeconds {
		shift, *e = e.residual, excursion{}
		return shift, true
	}
	return 0, false
}

// incident groups anomalous samples, so that one fault raises one alert.
type incident struct {
	seen bool
	last int64 // the latest anomalous sample, in Unix milliseconds
}

// quietSeconds is how long a series must go without an anomaly before the next is a new incident.
const quietSeconds = 2.0 * hour

func (i *incident) opensAt(time int64) bool {
	return !i.seen || math.Abs(float64(time-i.last)) > 1000*quietSeconds
}

func (i *incident) learn(s *sample) {
	if s.verdict.Level == Anomalous {
		i.seen, i.last = true, s.tick.time
	}
}
