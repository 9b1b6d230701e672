package learn

import "math"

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
	// The rounds in a row in which it was anomalous; anomalous or past an ordinary peak; and down or crashing.
	anomalous, strange, failures int64

	company [companies]company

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
	m.follow(trust*max(e[shiftView], e[changeView], r.leanWeight*e[leanView]), direction, r.tick.time)
	e[singleView], m.single = min(e[singleView], m.single[0], m.single[1]), [2]float64{e[singleView], m.single[0]}
	if m.anomalous < r.lasting {
		e[singleView] = 0
	}
	m.weigh(&e, r)
	r.all.add(&e, 1)
	if v.guessed {
		e[spikeView] = 0 // Every nightly job is a spike on the first night.
	}
	r.counted.add(&e, trust)
	if !m.followTold(r) {
		r.untold.add(&e, trust)
	}
}

// weigh turns the series' measures into its parts of the host's, shared with its company.
func (m *member) weigh(e *evidence, r *round) {
	jumps, leans := &m.company[jumping], &m.company[leaning]
	jumps.moved = saturate(e[changeView]-companyFrom, changeCap)
	e.weigh()
	leans.moved = e[leanView]
	r.moved[jumping] += jumps.moved
	r.moved[leaning] += leans.moved

	share := jumps.share()
	for view := range singleView {
		e[view] *= share
	}
	e[leanView] = leans.moved * leans.share()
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

	// The series' own model knows its tails and its records, which the peaks do not.
	rarity := 1 + rarityWeight*(min(v.Score, 1)-0.5)
	e[shiftView], e[changeView] = shift/shiftUnit, rarity*change/changeUnit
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
	score := v.Score
	if v.gross {
		score *= singleGross
	}
	measure := min(score, size)
	if v.hasMinimum && !v.guessed {
		measure *= 1 + lastingBonus*min(1, float64(m.anomalous)/bonusRounds)
	}
	return measure
}

// follow keeps track of how strange the series is, and since when.
func (m *member) follow(strangeness float64, d Direction, now int64) {
	if m.failures > 0 {
		strangeness = maxStrangeness
	}
	if m.strange++; strangeness < 1 && m.anomalous == 0 {
		m.strange = 0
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
// strange, unless it gets much worse. If it calms down and starts again, that is news
// as soon as it has lasted or is a failure. Only a mere blip is put down to flapping.
func (m *member) followTold(r *round) bool {
	m.told.until = min(m.told.until, r.toldUntil) // The clock may have been set back.
	unbroken := r.toldUntil-m.told.until < r.recovery
	if m.strangeness > worseTimes*m.told.strangeness || !unbroken && (m.failures > 0 || m.strange >= r.lasting && !r.joining) {
		m.told.until = 0
	}
	known := r.tick.time < m.told.until
	switch {
	case known && !unbroken:
	case r.joining && (known || m.failures == 0 || m.role != Availability && m.direction == Low):
		m.tell(r)
	case known && m.strange > 0:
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
	} else if m.strange == 0 {
		return // Its calm has begun, and counts from then.
	}
	m.told.until, m.told.strangeness = r.toldUntil, max(m.told.strangeness, m.strangeness)
}
