package learn

import "math"

// cell is the aged average and deviation of one slot, in eight bytes.
type cell struct {
	mean float32
	// packedSpread is the mean absolute residual, as the upper half of a float32.
	packedSpread uint16
	// visits is how often the slot was seen since its mean was last replaced, up to mostVisits.
	visits uint8
	// strike is the direction in which the last visit was a surprise, if it was one.
	strike Direction
}

const mostVisits = 100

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

// lesson is what one visit teaches a cell.
type lesson struct {
	// spread is for ageing a cell, and newSpread for starting one: it takes in short bursts,
	// but not the distance to a mean that is about to be replaced.
	spread, newSpread float64
	// noise is the deviation that was expected during the visit.
	noise float64
	// strike is the direction in which the visit was a surprise, if it was one.
	strike Direction
	rare   bool
}

// meanClip is the most, in noise widths, that one visit counts against a cell's mean.
const meanClip = 4.0

// learn moves the cell toward mean. One surprise is an incident, and hardly moves it; the same
// surprise on two visits in a row is a new habit, and replaces it. It reports a replacement.
func (c *cell) learn(mean float64, l lesson, gain float64) (replaced bool) {
	if l.strike != 0 && l.strike == c.strike {
		*c = newCell(mean, max(c.spread(), l.newSpread))
		return true
	}
	c.strike = l.strike
	if l.rare {
		return false
	}
	c.visits = min(c.visits+1, mostVisits)
	gain = max(gain, 1/float64(c.visits))
	c.mean += float32(gain * clip(mean-float64(c.mean), meanClip*l.noise))
	c.setSpread(c.spread() + gain*(l.spread-c.spread()))
	return false
}

// What a slot seen only once, or twice, says of itself is doubted by these shares.
const (
	doubtOnce  = 0.45
	doubtTwice = 0.085
)

// doubt is the uncertainty of a cell that claims to differ by claim from what is known without it.
func (c *cell) doubt(claim float64) float64 {
	switch c.visits {
	case 0, 1:
		return doubtOnce * math.Abs(claim)
	case 2:
		return doubtTwice * math.Abs(claim)
	}
	return 0
}
