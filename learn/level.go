package learn

// level moves the whole profile up or down with the series, so that growth and drift need not be
// learned again by each slot.
type level struct {
	shift float64
	slope float64 // per second
	// latest is the last hours' mean, which stands in for the profile at a time of day not yet seen.
	latest float64
}

const (
	// levelSeconds is how long the level takes to follow a change.
	levelSeconds = 8.3 * hour
	// slopeSeconds is how long the slope takes; a young series uses youngSlope of its age.
	slopeSeconds = 4.6 * day
	youngSlope   = 0.7
	// Slots whose noise is over levelCalm times the series' spread count by its inverse square.
	levelCalm = 3.0
	// levelClip is the most, in scales, that one sample counts.
	levelClip = 3.0
)

// learn is Holt's smoothing. spread is the series' own.
func (l *level) learn(s *sample, spread float64) {
	pull := clip(s.value-l.latest, s.tick.limit(meanPull*s.forecast.scale))
	l.latest += s.tick.eagerGain(slowSeconds, slowSamples) * pull
	if !s.settled() {
		return
	}
	f, step := &s.forecast, s.tick.step
	residual := s.surprise
	if !s.atEdge {
		// No shift can mend the profile's caution. Counted, it would push the level on for ever.
		residual -= s.outlook.heldBack
	}
	calm := min(1, levelCalm*max(spread, f.floor)/f.noise)
	correction := calm * calm * clip(residual, levelClip*f.scale) / (levelSeconds + step)
	l.shift += step * (correction + l.slope)
	l.slope += correction * step / min(slopeSeconds, youngSlope*s.tick.age+step)
}
