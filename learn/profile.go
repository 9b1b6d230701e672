package learn

import "math"

// profile is the normal week. A slot of the week is seen only once a week, so it is forecast in
// layers, each believed as far as it stands out from noise: the series' mean; this time of any
// day; this time on days of this kind (workday or weekend); this time on this weekday.
type profile struct {
	mean float64
	// tables is nil for as long as every value has been the same, so idle series take no room.
	tables *tables
	// The weights of a new visit, from Settings.Memory.
	dayGain, weekGain float64
}

type tables struct {
	days [2][slotsPerDay]cell   // workdays, weekends
	week [slotsPerWeek]weekCell // offsets from the layers above
}

func (p *profile) remember(halfLife float64) {
	p.dayGain, p.weekGain = 1-math.Exp2(-dayVisitAge/halfLife), 1-math.Exp2(-week/halfLife)
}

// cells gives the slot's cell among days of its own kind, and among the other kind.
func (t *tables) cells(slot int) (own, other *cell) {
	workday, weekend := &t.days[0][slot%slotsPerDay], &t.days[1][slot%slotsPerDay]
	if slot >= saturday*slotsPerDay {
		return weekend, workday
	}
	return workday, weekend
}

// estimate is a forecast for one slot.
type estimate struct {
	mean, spread, uncertainty float64
	visits                    float64 // behind spread; 0 for a time of day never seen
}

// shrink gives the part of claim that stands out from noise of the given variance.
func shrink(claim, variance float64) float64 {
	square := claim * claim
	if square == 0 {
		return 0
	}
	return claim * (square / (square + variance))
}

// byDay forecasts a slot from the same time on other days.
func (p *profile) byDay(slot int) estimate {
	own, other := p.tables.cells(slot)
	ownVisits, otherVisits := float64(min(own.visits, dayVisits)), float64(min(other.visits, dayVisits))
	ownMean, otherMean := float64(own.mean), float64(other.mean)
	spread := own.spread()
	switch {
	case own.visits == 0 && other.visits == 0:
		return estimate{mean: p.mean}
	case own.visits == 0:
		spread = other.spread()
		claim := shrink(otherMean-p.mean, dayShrink*spread*spread/otherVisits)
		return estimate{mean: p.mean + claim, spread: spread, uncertainty: own.uncertainty(claim), visits: otherVisits / 2}
	case other.visits == 0:
		otherMean = p.mean
	}
	mean := (ownVisits*ownMean + otherVisits*otherMean) / (ownVisits + otherVisits)
	mean += shrink(ownMean-mean, kindShrink*spread*spread/ownVisits)
	mean = p.mean + shrink(mean-p.mean, dayShrink*spread*spread/(ownVisits+otherVisits))
	if otherVisits > ownVisits && math.Abs(ownMean-otherMean) < alikeSpreads*max(spread, other.spread()) {
		spread += (other.spread() - spread) * (1 - ownVisits/otherVisits)
	}
	return estimate{mean: mean, spread: spread, uncertainty: own.uncertainty(mean - otherMean), visits: ownVisits}
}

// offset is how the cell's weekday differs from other days, whose spread is given.
func (c *cell) offset(spread float64) float64 {
	if c.visits == 0 {
		return 0
	}
	spread = max(spread, c.spread())
	return shrink(float64(c.mean), weekShrink*spread*spread/float64(min(c.visits, weekVisits)))
}

// follow ages the series' mean.
func (p *profile) follow(s *sample) {
	target := s.outlook.mean + clip(s.residual, s.tick.limit(meanPull*s.forecast.scale))
	if p.tables != nil {
		p.mean += s.tick.startupGain(meanSeconds, meanSamples) * (target - p.mean)
	}
}

// allocate makes the tables when a series first moves, and enters the age seconds for which it had
// not, up to slot.
func (p *profile) allocate(slot int, age float64) {
	if p.tables != nil {
		return
	}
	p.tables = new(tables)
	for range int(min(age, weekVisits*week) / slotSeconds) {
		slot = slotAfter(slot, -1)
		own, _ := p.tables.cells(slot)
		own.mean, own.visits = float32(p.mean), own.visits+1
		weekday := p.tables.week[slot].unpack()
		weekday.visits++
		p.tables.week[slot] = weekday.pack()
	}
}

// scale multiplies every mean by gain, and every spread by widen.
func (p *profile) scale(gain, widen float64) {
	p.mean = clip(p.mean*gain, largest)
	if p.tables == nil {
		return
	}
	for kind := range p.tables.days {
		for i := range p.tables.days[kind] {
			p.tables.days[kind][i].scale(gain, widen)
		}
	}
	for i, packed := range &p.tables.week {
		c := packed.unpack()
		c.scale(gain, widen)
		p.tables.week[i] = c.pack()
	}
}

// cell is the aged average and deviation of one slot, in eight bytes.
type cell struct {
	mean float32
	// packedSpread is the mean absolute residual, as the upper half of a float32.
	packedSpread uint16
	// visits is how often the slot was seen since its mean was last replaced, up to maxVisits.
	visits uint8
	// outlier is the direction in which the last visit was a surprise, if it was one.
	outlier Direction
}

const maxVisits = 100

func newCell(mean, spread float64) cell {
	c := cell{mean: float32(mean), visits: 1}
	c.setSpread(spread)
	return c
}

func (c *cell) spread() float64 { return float64(math.Float32frombits(uint32(c.packedSpread) << 16)) }

func (c *cell) setSpread(spread float64) {
	const half = 1 << 15
	c.packedSpread = uint16((math.Float32bits(float32(spread)) + half) >> 16)
}

func (c *cell) scale(gain, widen float64) {
	c.mean = float32(clip(float64(c.mean)*gain, largest))
	c.setSpread(min(c.spread()*widen, largest))
}

// weekCell is a cell in four bytes, since the week's cells are most of a model's memory. They hold
// only offsets, which need few digits. From the top: 16 bits of the mean's float32, 11 of the
// spread's (it has no sign), 3 of visits and 2 of outlier.
type weekCell uint32

func (c *cell) pack() weekCell {
	mean, spread := (math.Float32bits(c.mean)+1<<15)>>16, (uint32(c.packedSpread)+1<<3)>>4
	return weekCell(mean<<16 | spread<<5 | uint32(min(c.visits, 7))<<2 | uint32(c.outlier)&3)
}

func (w weekCell) unpack() cell {
	return cell{
		mean:         math.Float32frombits(uint32(w) &^ 0xffff),
		packedSpread: uint16(w) >> 5 << 4,
		visits:       uint8(w) >> 2 & 7,
		outlier:      Direction(int8(w) << 6 >> 6),
	}
}

// observation is what one visit teaches a cell.
type observation struct {
	// spread is for ageing a cell, and newSpread for starting one: it takes in short bursts,
	// but not the distance to a mean that is about to be replaced.
	spread, newSpread float64
	// noise is the deviation that was expected during the visit.
	noise float64
	// outlier is the direction in which the visit was a surprise, if it was one.
	outlier Direction
	rare    bool
}

// learn moves the cell toward mean. One surprise is an incident, and hardly moves it; the same
// surprise on two visits in a row is a new habit, and replaces it. It reports a replacement.
func (c *cell) learn(mean float64, l observation, gain float64) (replaced bool) {
	if l.outlier != 0 && l.outlier == c.outlier {
		*c = newCell(mean, max(c.spread(), l.newSpread))
		return true
	}
	c.outlier = l.outlier
	if l.rare {
		return false
	}
	c.visits = min(c.visits+1, maxVisits)
	gain = max(gain, 1/float64(c.visits))
	c.mean += float32(gain * clip(mean-float64(c.mean), meanClip*l.noise))
	c.setSpread(c.spread() + gain*(l.spread-c.spread()))
	return false
}

// uncertainty is the uncertainty of a cell that claims to differ by claim from what is known without it.
func (c *cell) uncertainty(claim float64) float64 {
	switch c.visits {
	case 0, 1:
		return uncertaintyOnce * math.Abs(claim)
	case 2:
		return uncertaintyTwice * math.Abs(claim)
	}
	return 0
}

// visit sums the samples of one pass through one slot.
type visit struct {
	slot int
	// span is how many slots it stands for: more than one when samples are far apart.
	span  int
	start int64 // Unix milliseconds
	// Sums over its samples. clipped is the spread that was too large to go in spreads.
	values, spreads, clipped, samples, rare float64
	noise                                   float64
	// outlier is the direction of its rare samples, if it had any.
	outlier Direction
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
	counted := min(spread, s.maxSpread()+s.outlook.highest-s.outlook.lowest)
	v.spreads, v.clipped = v.spreads+counted, v.clipped+spread-counted
	v.values, v.samples, v.noise = v.values+value, v.samples+1, s.forecast.noise
	if s.rare || s.tolerated {
		v.rare, v.outlier = v.rare+1, s.direction
	}
}

func (v *visit) outOfReach(t *tick) bool {
	return t.time-v.start > int64(reach+v.span/2)*slotSeconds*1000
}

// learn enters a visit in each slot that it stands for.
func (p *profile) learn(v *visit) {
	if p.tables == nil {
		return
	}
	l := observation{spread: v.spreads / v.samples, noise: v.noise, rare: v.rare > v.samples/2}
	switch l.newSpread = l.spread; {
	case l.rare:
		l.newSpread = v.noise / spreadToStddev
	case v.samples > 1:
		l.outlier = v.outlier
		l.newSpread += burstSpread * v.clipped / v.samples
	}
	for i := range v.span {
		p.learnSlot(slotAfter(v.slot, i-v.span/2), v.values/v.samples, l)
	}
}

func (p *profile) learnSlot(slot int, mean float64, l observation) {
	own, _ := p.tables.cells(slot)
	if own.visits == 0 {
		*own = newCell(mean, l.newSpread)
		return
	}
	if first := math.Abs(float64(own.mean) - p.mean); own.visits == 1 && first > outlierNoises*l.noise && math.Abs(mean-p.mean) < first/onceTimes {
		*own = newCell(mean, l.newSpread) // what was seen on the first visit did not come again
		return
	}
	weekday, byDay := p.tables.week[slot].unpack(), p.byDay(slot)
	offset := weekday.offset(byDay.spread)
	if weekday.visits == 1 && math.Abs(mean-byDay.mean) < math.Abs(mean-byDay.mean-offset)/2 {
		weekday.mean, offset = 0, 0 // a new weekly habit that did not come again
	}
	if residual := mean - byDay.mean - offset; math.Abs(residual) > outlierNoises*l.noise {
		l.outlier = Direction(math.Copysign(1, residual))
	}
	if own.learn(mean-offset, l, p.dayGain) {
		weekday.outlier = 0 // a new daily habit is not a weekly one too
	} else {
		weekday.learn(mean-float64(own.mean), l, p.weekGain)
	}
	p.tables.week[slot] = weekday.pack()
}
