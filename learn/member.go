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

	blocks blocks
	peaks  [singleView]peaks
	// fast and base are the residual's means over a few samples and over some minutes. lean is its
	// mean over a few samples in deviations, each clipped.
	fast, base, lean float64
	// single holds the two rounds before this one's measures for the single view.
	single [2]float64
	// failures counts the rounds in a row in which it was down or crashing.
	failures                           int64
	sudden                             bool
	age                                float64
	moved, variance, covariance, share float64

	// strangeness is its recent evidence, in direction: 1 is an ordinary peak.
	strangeness float64
	direction   Direction
	// onset is when it became strange, or 0, and toldUntil when it stops being part of known
	// trouble. Both are in Unix milliseconds.
	onset, toldFrom, toldUntil int64
}

// observe adds the series' evidence to the round's.
func (m *member) observe(in *Input, r *round) {
	v := &in.Verdict
	m.group, m.role, m.muted = in.Group, in.Role, in.Muted
	direction := directionOf(v.Value - v.Expected)
	var e evidence
	if finite(v.Value) && v.Stddev > 0 && !in.Muted {
		e = m.measure(v, r)
		m.age += r.tick.step
		r.judged = r.judged || v.Level != Learning
	}
	harmless := direction == High && in.HarmlessHigh || direction == Low && in.HarmlessLow
	counts := v.Level != Learning && !v.ignored && !harmless && !in.Muted
	r.raw.add(&e, m.share)
	m.moved = saturate(e[changeView]-companyFrom, companyCap)
	r.moved += m.moved
	m.sudden = v.sudden || m.sudden && m.onset != 0 && direction == m.direction
	trust := 1 / (1 + youngHost/(1+m.age/youngSeconds))
	if !counts || v.guessed && !m.sudden {
		trust = 0
	}
	for view := range e {
		e[view] *= trust
	}
	if m.failures++; !counts || v.Level != Anomalous || in.Role != Availability && !v.failure {
		m.failures = 0
	}
	m.follow(max(e[shiftView], e[changeView], e[driftView]), direction, r.tick.time)
	e[singleView], m.single = min(e[singleView], m.single[0], m.single[1]), [2]float64{e[singleView], m.single[0]}

	told := r.tick.time < m.toldUntil
	if m.failures > 0 {
		// A count of crashes is news at once. Something that is down gets a round in which to restart.
		r.failed, r.newFailure = true, r.newFailure || !told && (direction == High || m.failures > 1)
	}
	if told || r.joining && m.failures == 0 {
		m.tell(r)
	}
	r.all.add(&e, m.share)
	if r.tick.time >= m.toldUntil {
		r.untold.add(&e, m.share)
	}
}

// measure gives the series' evidence in each view, and learns its peaks.
func (m *member) measure(v *Verdict, r *round) evidence {
	residual := clip(v.Value, largest) - v.Expected
	residual -= clip(residual, envelopeShare*v.allowance)
	// A move that is small beside the series' daily swing means little, however steady the series is.
	unit := m.peaks[shiftView].usual + hostDeviations*v.Stddev + hostRange*v.span
	changeUnit := m.peaks[changeView].usual + changeDeviations*v.Stddev + changeRange*v.span
	residual = clip(residual, hostClip*unit)
	sign, size := float64(directionOf(residual)), math.Abs(residual)

	// Means count only as far as this sample agrees with them, so they stop when the fault does.
	m.fast += fastGain * (residual - m.fast)
	m.lean += driftGain * (clip(residual/v.Stddev, driftClip) - m.lean)
	shift := min(sign*m.fast, shiftAgree*size)
	change := min(sign*(residual-m.base), changeAway*size)
	drift := sign * m.lean
	m.base += r.baseGain * (residual - m.base)

	m.peaks[shiftView].add(shift)
	m.peaks[changeView].add(change)
	m.peaks[driftView].add(drift)
	e := evidence{shift / unit, change / changeUnit, drift / (m.peaks[driftView].usual + leanFloor)}
	if v.Level == Anomalous {
		e[singleView] = math.Pow(size/unit, 1-singleMix) * math.Pow(min(v.Score, hostClip), singleMix)
		if v.gross {
			e[singleView] *= singleGross
		}
	}
	if m.blocks.add(r.tick.step, memberBlock) {
		for view := range m.peaks {
			m.peaks[view].endBlock(memberShare)
		}
	}
	return e
}

// follow keeps track of how strange the series is, and since when.
func (m *member) follow(strangeness float64, d Direction, now int64) {
	if m.failures > 0 {
		strangeness = max(strangeness, hostClip)
	}
	if m.strangeness *= strangeKeep; strangeness > m.strangeness {
		if d != m.direction {
			m.direction, m.onset = d, 0
		}
		m.strangeness = strangeness
	}
	if m.strangeness < onsetFrom {
		m.onset = 0
	} else if m.onset == 0 {
		m.onset = now
	}
}

// tell makes the series part of known trouble, if it is strange.
func (m *member) tell(r *round) {
	if m.strangeness >= toldFrom {
		if r.tick.time >= m.toldUntil {
			m.toldFrom = r.tick.time
		}
		m.toldUntil = r.toldUntil
	}
}
