package learn

import "math"

// visit sums the samples of one pass through one slot.
type visit struct {
	slot int
	// span is how many slots it stands for: more than one when samples are far apart.
	span  int
	start int64 // Unix milliseconds
	// Sums over its samples. clipped is the spread that was too large to go in spreads.
	values, spreads, clipped, samples, rare float64
	noise                                   float64
	// strike is the direction of its rare samples, if it had any.
	strike Direction
}

// visits holds the latest visits back from the profile while the envelope still reaches their
// slots. Otherwise a fault would excuse itself five minutes after it began.
type visits struct {
	queue [reach + 1]visit // oldest first
	count int
}

func (q *visits) add(s *sample, value float64, p *profile) {
	if q.count == 0 || q.queue[q.count-1].slot != s.outlook.slot || s.tick.gap {
		for q.count > 0 && (q.count == len(q.queue) || q.queue[0].outOfReach(&s.tick)) {
			p.learn(&q.queue[0])
			q.count = copy(q.queue[:], q.queue[1:q.count])
		}
		span := max(1, int(math.Round(s.tick.cadence/slotSeconds)))
		q.queue[q.count] = visit{slot: s.outlook.slot, span: span, start: s.tick.time}
		q.count++
	}
	v := &q.queue[q.count-1]
	// What the envelope already covers is no outlier, and counts in full.
	spread := s.spread()
	counted := min(spread, s.mostSpread()+s.outlook.highest-s.outlook.lowest)
	v.spreads, v.clipped = v.spreads+counted, v.clipped+spread-counted
	v.values, v.samples, v.noise = v.values+value, v.samples+1, s.forecast.noise
	if s.rare {
		v.rare, v.strike = v.rare+1, s.direction
	}
}

func (v *visit) outOfReach(t *tick) bool {
	return t.time-v.start > int64(reach+v.span/2)*slotSeconds*1000
}

// strikeNoises is how far, in noise widths, a visit's mean must be from its forecast to be a surprise.
const strikeNoises = 13.0

// burstSpread is about what a short burst adds to a slot's spread, over what it adds to its mean.
const burstSpread = 1.6

// learn enters a visit in each slot that it stands for.
func (p *profile) learn(v *visit) {
	if p.tables == nil {
		return
	}
	l := lesson{spread: v.spreads / v.samples, noise: v.noise, rare: v.rare > v.samples/2}
	switch l.newSpread = l.spread; {
	case l.rare:
		l.newSpread = v.noise / spreadToStddev
	case v.samples > 1:
		l.strike = v.strike
		l.newSpread += burstSpread * v.clipped / v.samples
	}
	for i := range v.span {
		p.learnSlot(slotAfter(v.slot, i-v.span/2), v.values/v.samples, l)
	}
}

func (p *profile) learnSlot(slot int, mean float64, l lesson) {
	own, _ := p.tables.cells(slot)
	if own.visits == 0 {
		*own = newCell(mean, l.newSpread)
		return
	}
	weekday, byDay := &p.tables.week[slot], p.byDay(slot)
	offset := p.weekdayOffset(slot, byDay.spread)
	if weekday.visits == 1 && math.Abs(mean-byDay.mean) < math.Abs(mean-byDay.mean-offset)/2 {
		weekday.mean, offset = 0, 0 // a new weekly habit that did not come again
	}
	if residual := mean - byDay.mean - offset; math.Abs(residual) > strikeNoises*l.noise {
		l.strike = Direction(math.Copysign(1, residual))
	}
	if own.learn(mean-offset, l, p.dayGain) {
		weekday.strike = 0 // a new daily habit is not a weekly one too
		return
	}
	weekday.learn(mean-float64(own.mean), l, p.weekGain)
}
