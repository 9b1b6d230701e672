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
	days [2][slotsPerDay]cell // workdays, weekends
	week [slotsPerWeek]cell   // offsets from the layers above
}

const (
	// dayVisitAge is how much of the memory one visit to a day's slot uses up. Days forget
	// faster than weeks: they have more visits to average, and must follow changes sooner.
	dayVisitAge = 5.0 * day
	// meanSeconds and meanSamples are the span of the series' mean, and of other slow averages.
	meanSeconds = 10.0 * hour
	meanSamples = 50
	// A layer's claim d is believed by d² / (d² + shrink·spread²/visits).
	dayShrink  = 0.13
	kindShrink = 7.0
	weekShrink = 4.0
	// Ageing leaves no more than about these many visits in a cell.
	dayVisits  = 10
	weekVisits = 5
	// alikeSpreads is how near the two kinds of day must be to share their spread.
	alikeSpreads = 4
)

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

// all yields every cell.
func (t *tables) all(yield func(*cell) bool) {
	for _, cells := range [][]cell{t.days[0][:], t.days[1][:], t.week[:]} {
		for i := range cells {
			if !yield(&cells[i]) {
				return
			}
		}
	}
}

// estimate is a forecast for one slot.
type estimate struct {
	mean, spread, doubt float64
	visits              float64 // behind spread; 0 for a time of day never seen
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
		return estimate{mean: p.mean + claim, spread: spread, doubt: own.doubt(claim), visits: otherVisits / 2}
	case other.visits == 0:
		otherMean = p.mean
	}
	mean := (ownVisits*ownMean + otherVisits*otherMean) / (ownVisits + otherVisits)
	mean += shrink(ownMean-mean, kindShrink*spread*spread/ownVisits)
	mean = p.mean + shrink(mean-p.mean, dayShrink*spread*spread/(ownVisits+otherVisits))
	if otherVisits > ownVisits && math.Abs(ownMean-otherMean) < alikeSpreads*max(spread, other.spread()) {
		spread += (other.spread() - spread) * (1 - ownVisits/otherVisits)
	}
	return estimate{mean: mean, spread: spread, doubt: own.doubt(mean - otherMean), visits: ownVisits}
}

// weekdayOffset is how this weekday differs from other days, whose spread is given.
func (p *profile) weekdayOffset(slot int, spread float64) float64 {
	c := &p.tables.week[slot]
	if c.visits == 0 {
		return 0
	}
	spread = max(spread, c.spread())
	return shrink(float64(c.mean), weekShrink*spread*spread/float64(min(c.visits, weekVisits)))
}

// meanPull is the most, in scales, that one sample counts against a slow mean.
const meanPull = 20

// follow ages the series' mean.
func (p *profile) follow(s *sample) {
	target := s.outlook.mean + clip(s.residual, s.tick.limit(meanPull*s.forecast.scale))
	if p.tables != nil {
		p.mean += s.tick.eagerGain(meanSeconds, meanSamples) * (target - p.mean)
	}
}

// wake makes the tables when a series first moves, and enters the age seconds for which it had
// not, up to slot.
func (p *profile) wake(slot int, age float64) {
	if p.tables != nil {
		return
	}
	p.tables = new(tables)
	for range int(min(age, weekVisits*week) / slotSeconds) {
		slot = slotAfter(slot, -1)
		own, _ := p.tables.cells(slot)
		own.mean, own.visits = float32(p.mean), own.visits+1
		p.tables.week[slot].visits++
	}
}

// widen multiplies every spread.
func (p *profile) widen(by float64) {
	if p.tables == nil {
		return
	}
	for c := range p.tables.all {
		c.setSpread(c.spread() * by)
	}
}
