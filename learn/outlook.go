package learn

import "math"

// outlook is what the profile says of one slot and its neighbours, before the level is added.
// It is worked out once, on entering the slot.
type outlook struct {
	slot int
	mean float64
	// shrunk is the part of the slot's own average that was not believed.
	shrunk float64
	// lowest and highest are the envelope: the range of the means, and bursts, within reach.
	lowest, highest float64
	// nearSpread is the mean spread of the slots around, and visits the evidence for it.
	nearSpread, visits float64
	// jobSpread is the spread of a job that only this slot or this weekday has, if there is one.
	jobSpread   float64
	uncertainty float64
	// dueMean is the forecast for reach slots ago, if it is well founded and this slot's otherwise.
	dueMean float64
	// quietSpread is the second lowest spread of the slots around.
	quietSpread float64
	// known is whether this time of day has been seen; borrowed, whether only on the other kind of day.
	known, borrowed bool
}

const (
	noSlot = -1
	// reach is how many slots early or late a job may be.
	reach = 3
)

func (m *Model) outlookFor(slot int) outlook {
	p := &m.profile
	if p.tables == nil {
		return outlook{slot: slot, mean: p.mean, dueMean: p.mean, lowest: p.mean, highest: p.mean, known: m.pace.age >= day}
	}
	o := outlook{slot: slot, lowest: math.Inf(1), highest: math.Inf(-1)}
	bursts := m.pace.cadence <= slotSeconds/2 // they can be told only where a slot has several samples
	var around [2*reach + 1]estimate
	for i := range around {
		n, e := i-reach, &around[i]
		var job float64
		*e, job = p.byWeekday(slotAfter(slot, n), bursts)
		if -reach < n && n < reach {
			o.uncertainty = max(o.uncertainty, e.uncertainty)
		}
		if n == 0 {
			o.mean, o.known, o.jobSpread = e.mean, e.visits > 0, job
		}
		e.spread = max(e.spread, job)
	}
	own, _ := p.tables.cells(slot)
	if o.borrowed = o.known && own.visits == 0; own.visits > 0 {
		o.shrunk = float64(own.mean) - p.byDay(slot).mean
	}
	if o.dueMean = o.mean; o.known && around[0].visits > 0 && around[0].uncertainty < (around[0].mean-o.mean)/10 {
		o.dueMean = around[0].mean
	}
	o.pool(&around, m.spread)
	o.enclose(&around, bursts)
	return o
}

// pool averages the spreads of the nearer slots, leaving out any across the edge of a job.
func (o *outlook) pool(around *[2*reach + 1]estimate, seriesSpread float64) {
	own := &around[reach]
	for _, e := range around[1 : len(around)-1] {
		if math.Abs(e.mean-own.mean) <= edgeSpreads*max(e.spread, own.spread, seriesSpread) {
			o.nearSpread, o.visits = o.nearSpread+e.visits*e.spread, o.visits+e.visits
		}
	}
	if o.visits > 0 {
		o.nearSpread /= o.visits
	}
}

// enclose sets the envelope.
func (o *outlook) enclose(around *[2*reach + 1]estimate, bursts bool) {
	var spreads [len(around)]float64
	for i := range around {
		spreads[i] = around[i].spread
	}
	usual := median(spreads[:])
	if o.quietSpread = spreads[1]; !bursts {
		usual = math.Inf(1)
	}
	for i := range around {
		e := &around[i]
		burst := max(0, e.spread-burstAt*usual)
		o.lowest, o.highest = min(o.lowest, e.mean-burstReach*burst), max(o.highest, e.mean+burstReach*burst)
		if i == reach {
			o.jobSpread = max(o.jobSpread, burstVaries*burst)
		}
	}
}

// byWeekday forecasts a slot from all layers. It also gives the spread of the weekday's own job.
func (p *profile) byWeekday(slot int, bursts bool) (e estimate, jobSpread float64) {
	e = p.byDay(slot)
	weekday := p.tables.week[slot].unpack()
	offset := weekday.offset(e.spread)
	e.mean, e.uncertainty = e.mean+offset, max(e.uncertainty, weekday.uncertainty(offset))
	if math.Abs(offset) > standsOut*e.spread || bursts && weekday.spread() > standsOut*e.spread {
		jobSpread = max(weekday.spread(), minJobSpread*math.Abs(offset))
	}
	return e, jobSpread
}

// spread blends the slots' spread with the series' own, which rules while they have few visits.
func (o *outlook) spread(series, cadence float64) float64 {
	// Samples far apart fill several slots with one value, which is no more evidence than one.
	prior := priorVisits * max(1, cadence/(reach*slotSeconds))
	return max(o.jobSpread, noisyShare*o.nearSpread, (o.visits*o.nearSpread+prior*series)/(o.visits+prior))
}
