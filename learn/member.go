package learn

import "math"

// The ways in which a host can be strange. All but the last add up over its series.
const (
	shiftView  = iota // series are far from their forecasts
	changeView        // many series have just moved, each perhaps a little
	unrestView        // series keep moving
	leanView          // many series have stepped to one side, each perhaps within its band
	spikeView         // a few series have just moved far
	singleView        // one series is anomalous, and stays so
	hostViews
)

// evidence holds a number for each view.
type evidence [hostViews]float64

// weigh turns one series' measures into its parts of the host's. A series counts by its square, from
// a threshold under which it is noise, and levels off, so that it cannot outweigh all the others.
func (e *evidence) weigh() {
	e[leanView] = saturate(e[leanView]-leanFrom, leanCap)
	e[shiftView] = saturate(e[shiftView]-shiftFrom, shiftCap)
	e[changeView] = saturate(e[changeView]-changeFrom, changeCap)
	e[unrestView] = saturate(e[unrestView]-unrestFrom, unrestCap)
	e[spikeView] = saturate(e[spikeView]-spikeFrom, spikeCap)
}

func saturate(x, limit float64) float64 {
	if x <= 0 {
		return 0
	}
	return x * x * limit * limit / (x*x + limit*limit)
}

// add enters one series' parts.
func (e *evidence) add(parts *evidence, share, trust float64) {
	share *= trust * trust
	for view := range singleView {
		e[view] += share * parts[view]
	}
	if single := trust * parts[singleView]; single > e[singleView] {
		e[singleView] = single
	}
}

// measures takes the roots of the sums.
func (e evidence) measures() evidence {
	for view := range singleView {
		e[view] = math.Sqrt(e[view])
	}
	return e
}

// score is a little more than the strongest view's measure over its limit. One series alone raises
// it only so far, so that it still rises with any further trouble.
func (e evidence) score(limits *evidence) float64 {
	var sum float64
	for view, measure := range e.measures() {
		x := measure / limits[view]
		switch view {
		case singleView:
			x = min(x, singleCap)
		case leanView: // A slight lean says nothing.
			x *= cube(min(1, x))
		}
		sum += x * x * x * x
	}
	return math.Sqrt(math.Sqrt(sum))
}

// member is what a Host knows of one series. It measures the series' residual against the peaks
// that this residual reaches in ordinary hours, so that a spiky series and a smooth one weigh alike.
type member struct {
	name string
	// These are as in the latest round.
	group string
	role  Role
	muted bool

	age    float64 // seconds
	blocks blocks
	peaks  [spikeView]peaks // the spike view shares the change view's
	// fast and base are the residual's means over a few samples and over some minutes, and unrest
	// its mean distance from base.
	fast, base, unrest float64
	// lean is the mean distance from slow, its mean over an hour or so, over a few samples and in deviations.
	slow, lean float64
	// single holds the single view's measures in the two rounds before this one.
	single [2]float64
	// The rounds in a row in which it was anomalous, and in which it was down or crashing.
	anomalous, failures int64

	// moved is how far it has just moved, and share how much of a witness it is. See Host.learnCompany.
	moved, variance, covariance, share float64

	// strangeness is its recent evidence, in direction: 1 is an ordinary peak.
	strangeness float64
	direction   Direction
	// onset is when it became strange, in Unix milliseconds, or 0. sudden is true if it has jumped since.
	onset  int64
	sudden bool
	told   told
}

// told is a series' part in trouble that has been news.
type told struct {
	from, until int64 // Unix milliseconds
	// strangeness is the most that it had when it was news.
	strangeness float64
}

// observe adds the series' evidence to the round's.
func (m *member) observe(in *Input, r *round) {
	v := &in.Verdict
	m.group, m.role, m.muted = in.Group, in.Role, in.Muted
	direction := directionOf(v.Value - v.Expected)
	harmless := direction == High && in.HarmlessHigh || direction == Low && in.HarmlessLow
	counts := v.Level != Learning && !v.ignored && !harmless && !in.Muted
	if m.anomalous++; !counts || v.Level != Anomalous {
		m.anomalous = 0
	}
	if m.failures++; m.anomalous == 0 || in.Role != Availability && !v.failure {
		m.failures = 0
	}
	var e evidence
	if finite(v.Value) && v.Stddev > 0 && !in.Muted {
		e = m.measure(v, r)
		r.judged = r.judged || v.Level != Learning
	}

	// A young series has seen little, and counts for less. Until it has seen this time of day, only
	// what began with a jump counts: the rest is more likely the morning than a fault.
	trust := 1 / (1 + youngPenalty/(1+m.age*m.age/(youngSeconds*youngSeconds)))
	m.sudden = v.sudden || m.sudden && m.onset != 0 && direction == m.direction
	if !counts || v.guessed && !m.sudden {
		trust, e[singleView] = 0, 0
	}
	m.follow(trust*max(e[shiftView], e[changeView]), direction, r.tick.time)
	e[singleView], m.single = min(e[singleView], m.single[0], m.single[1]), [2]float64{e[singleView], m.single[0]}
	if float64(m.anomalous)*max(r.tick.cadence, minute) < singleSeconds {
		e[singleView] = 0
	}
	m.moved = saturate(e[changeView]-companyFrom, changeCap)
	r.moved += m.moved

	e.weigh()
	r.all.add(&e, m.share, 1)
	if v.guessed {
		e[spikeView] = 0 // Every nightly job is a spike on the first night.
	}
	r.counted.add(&e, m.share, trust)
	if !m.followTold(r) {
		r.untold.add(&e, m.share, trust)
	}
}

// measure gives the series' measure in each view, and learns its peaks.
func (m *member) measure(v *Verdict, r *round) (e evidence) {
	residual := clip(v.Value, largest) - v.Expected
	residual -= clip(residual, v.allowance)
	// However steady a series is, a move that is small beside its daily range or its level means little.
	least := levelShare * math.Abs(v.Expected)
	noise := deviationShare * v.Stddev
	shiftUnit := max(least, m.peaks[shiftView].usual+noise+shiftRange*v.span)
	changeUnit := max(least, m.peaks[changeView].usual+noise/2+changeRange*v.span)
	residual = clip(residual, maxStrangeness*shiftUnit)
	sign, size := float64(directionOf(residual)), math.Abs(residual)

	// Each counts only as far as this sample is off too, so a return to normal is no evidence.
	m.fast += fastGain * (residual - m.fast)
	shift, change := min(sign*m.fast, awayShare*size), min(sign*(residual-m.base), awayShare*size)
	m.unrest += r.unrestGain * (min(math.Abs(residual-m.base), unrestClip*changeUnit) - m.unrest)
	m.lean += leanGain * (clip((residual-m.slow)/v.Stddev, leanClip) - m.lean)
	m.slow += r.slowGain * (residual - m.slow)
	m.base += r.baseGain * (residual - m.base)

	e[shiftView], e[changeView] = shift/shiftUnit, change/changeUnit
	e[unrestView] = m.unrest / max(least/4, m.peaks[unrestView].usual+noise/2+unrestRange*v.span)
	e[leanView] = min(sign*m.lean/(m.peaks[leanView].usual+leanUnit), leanShifts*e[shiftView])
	e[spikeView] = change / max(least, m.peaks[changeView].usual+noise+spikeRange*v.span)
	if m.anomalous > 0 {
		e[singleView] = m.alone(v, size/shiftUnit)
	}

	// Only the start of an anomaly is learned, or a young series would soon take it for ordinary.
	if m.anomalous <= int64(len(m.single)) {
		m.peaks[shiftView].add(shift)
		m.peaks[changeView].add(change)
		m.peaks[leanView].add(sign * m.lean)
		m.peaks[unrestView].add(m.unrest)
		if m.blocks.add(r.tick.step, memberBlock) {
			for view := range m.peaks {
				m.peaks[view].endBlock(memberShare)
			}
		}
	}
	m.age += r.tick.step
	return e
}

// alone is an anomalous series' measure in the single view. Both its own model and its size, in
// ordinary peaks, must speak for it. Where a minimum change says that it matters, lasting does too.
func (m *member) alone(v *Verdict, size float64) float64 {
	score := singleScore * v.Score
	if v.gross {
		score = singleGross * v.Score
	}
	measure := min(score, singleSize*size)
	if v.hasMinimum && !v.guessed {
		measure *= 1 + lastingBonus*min(1, float64(m.anomalous)/lastingRounds)
	}
	return measure
}

// follow keeps track of how strange the series is, and since when.
func (m *member) follow(strangeness float64, d Direction, now int64) {
	if m.failures > 0 {
		strangeness = maxStrangeness
	}
	if m.strangeness *= strangenessKept; strangeness > m.strangeness {
		if d != m.direction {
			m.direction, m.onset = d, 0
		}
		m.strangeness = strangeness
	}
	if m.strangeness < 1 {
		m.onset = 0
	} else if m.onset == 0 {
		m.onset = now
	}
}

// followTold reports whether the series is part of known trouble. It is for as long as it stays
// strange, unless it gets much worse. If it calms down and starts again, the news waits a while,
// in case it only flaps; but not that of a failure.
func (m *member) followTold(r *round) bool {
	m.told.until = min(m.told.until, r.toldUntil) // The clock may have been set back.
	unbroken := r.toldUntil-m.told.until < r.joinWindow
	if m.strangeness > worseTimes*m.told.strangeness || m.failures > 0 && !unbroken {
		m.told.until = 0
	}
	known := r.tick.time < m.told.until
	switch {
	case r.joining && (known || m.failures == 0 || m.role != Availability && m.direction == Low):
		m.tell(r)
	case known && unbroken && m.onset != 0:
		m.told.until = r.toldUntil
	}
	known = r.tick.time < m.told.until
	if m.failures > 0 {
		// A count of crashes is news at once. Something that is down gets a round in which to restart.
		r.failed, r.newFailure = true, r.newFailure || !known && (m.direction == High || m.failures > 1)
	}
	return known
}

// tell makes the series part of the latest news, if it is strange.
func (m *member) tell(r *round) {
	if m.onset == 0 {
		return
	}
	if r.tick.time >= m.told.until {
		m.told = told{from: r.tick.time}
	}
	m.told.until, m.told.strangeness = r.toldUntil, max(m.told.strangeness, m.strangeness)
}
