package learn

import "math"

// outlook is what the profile says of one slot and its neighbours, before the level is added.
// It is worked out once, on entering the slot.
type outlook struct {
	slot int
	mean float64
	// lowest and highest are the envelope: the range of the means within reach.
	lowest, highest float64
	spread, doubt   float64
	known           bool
}

const (
	noSlot = -1
	// reach is how many slots early or late a job may be.
	reach = 3
	// priorVisits is the weight of the series' own spread beside that of the slots.
	priorVisits = 6.0
	// noisyShare is how much of a noisy slot's spread stands, whatever the rest of the week is like.
	noisyShare = 0.9
	// A weekday whose offset is over standsOut spreads has a job of its own, with a spread of
	// its own, of at least jobSpread of that offset.
	standsOut = 3
	jobSpread = 4 / 100.
)

func (m *Model) look(slot int) outlook {
	p := &m.profile
	if p.tables == nil {
		return outlook{slot: slot, mean: p.mean, lowest: p.mean, highest: p.mean, known: m.pace.age >= day}
	}
	o := outlook{slot: slot, lowest: math.Inf(1), highest: math.Inf(-1)}
	var spreads, visits float64
	for n := -reach; n <= reach; n++ {
		near := slotAfter(slot, n)
		e := p.byDay(near)
		offset, weekday := p.weekdayOffset(near, e.spread), &p.tables.week[near]
		o.lowest, o.highest = min(o.lowest, e.mean+offset), max(o.highest, e.mean+offset)
		if -reach < n && n < reach {
			spreads, visits = spreads+e.visits*e.spread, visits+e.visits
			o.doubt = max(o.doubt, e.doubt, weekday.doubt(offset))
		}
		if n == 0 {
			o.mean, o.known = e.mean+offset, e.visits > 0
			if math.Abs(offset) > standsOut*e.spread {
				o.spread = max(weekday.spread(), jobSpread*math.Abs(offset))
			}
		}
	}
	// Samples far apart fill several slots with one value, which is no more evidence than one.
	prior := priorVisits * max(1, m.pace.cadence/(reach*slotSeconds))
	o.spread = max(o.spread, noisyShare*spreads/(visits+0.5), (spreads+prior*m.noise.spread)/(visits+prior))
	return o
}
