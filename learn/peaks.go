package learn

import "slices"

// blocks cuts a series' life into stretches of time, whose maxima are kept in peaks. A young
// series has short blocks, so that it has a dozen of them by the end of its warm-up.
type blocks struct {
	samples          float64 // in all
	inBlock, seconds float64 // in the present block
}

// minBlock is the fewest samples in a block.
const minBlock = 10

// add counts a sample that stands for step seconds, and reports whether it ends a block.
func (b *blocks) add(step, blockSeconds float64) bool {
	b.samples, b.inBlock, b.seconds = b.samples+1, b.inBlock+1, b.seconds+step
	if b.inBlock < minBlock || b.seconds < blockSeconds && b.inBlock < youngBlock*b.samples {
		return false
	}
	b.inBlock, b.seconds = 0, 0
	return true
}

// keptBlocks is how many blocks' maxima are kept.
const keptBlocks = 28

// peaks holds the maxima of a positive measure in the latest blocks. A quantile of them says how far
// the measure goes in ordinary times. It does not depend on the sampling interval or on how the
// samples are correlated, and no single event moves it, however large.
type peaks struct {
	past    [keptBlocks]float32 // newest first
	count   int
	current float64
	// usual is the quantile.
	usual float64
}

func (p *peaks) add(x float64) {
	if x > p.current {
		p.current = x
	}
}

// endBlock enters the present block, and works out the quantile under which share of the maxima
// lie. The two highest are always left out, since one event can span two blocks.
func (p *peaks) endBlock(share float64) {
	copy(p.past[1:], p.past[:])
	p.past[0], p.current, p.count = float32(p.current), 0, min(p.count+1, keptBlocks)
	sorted := p.past
	slices.Sort(sorted[:p.count])
	rank := max(0, min(share*float64(p.count-1), float64(p.count-3)))
	below, above := float64(sorted[int(rank)]), float64(sorted[int(rank)+1])
	p.usual = below + (rank-float64(int(rank)))*(above-below)
}

func (p *peaks) scale(by float64) {
	for i := range p.past {
		p.past[i] = float32(min(float64(p.past[i])*by, largest))
	}
	p.current, p.usual = min(p.current*by, largest), min(p.usual*by, largest)
}

// valueRange is how far a series swings within a day, on all but its two wildest days.
type valueRange struct {
	blocks          blocks
	lowest, highest float64 // in the present block
	peaks           peaks
	// still is the share of samples that equal the one before.
	still float64
}

// floor is the least scale that the range allows. A series that is mostly still has no noise to
// speak of, so its moves can be measured only against one another.
func (r *valueRange) floor() float64 {
	return (rangeFloor + stillFloor*cube(r.still*r.still)) * r.peaks.usual
}

func (r *valueRange) learn(s *sample, previous float64) {
	still := 0.0
	if s.value == previous {
		still = 1
	}
	r.still += s.tick.startupGain(centreSeconds, meanSamples) * (still - r.still)
	if r.blocks.inBlock == 0 {
		r.lowest, r.highest = s.value, s.value
	}
	r.lowest, r.highest = min(r.lowest, s.value), max(r.highest, s.value)
	if r.blocks.add(s.tick.step, day) {
		r.peaks.add(r.highest - r.lowest)
		r.peaks.endBlock(1)
	}
}
