package packets

import (
	"math"
	"time"
)

const (
	// savings is how long unused CPU time is kept, so that a short burst is counted in full.
	savings = 10 * time.Second
	// governorStep is the shortest span that CPU time is judged over.
	governorStep = 50 * time.Millisecond
	// fewPackets in a step cost less than waking up does, so sampling them would save nothing.
	fewPackets = 100
	maxOneIn   = 1 << 16
)

// governor keeps capture under its share of a core, by choosing how few packets to look at.
type governor struct {
	share float64
	// credit is in seconds of CPU time.
	credit float64
	oneIn  uint32
}

func newGovernor(percent float64) governor {
	return governor{share: percent / 100, credit: percent / 100 * savings.Seconds(), oneIn: 1}
}

// step takes the CPU time used and the packets read in a span, and sets oneIn for the next.
func (g *governor) step(span, used time.Duration, packets uint32) {
	allowed := g.share * span.Seconds()
	g.credit = min(max(g.credit+allowed-used.Seconds(), -g.share), g.share*savings.Seconds())
	// Aiming under the ceiling pays back what was overspent.
	excess := max(used.Seconds()/(0.8*allowed), 1.0/16)
	factor := min(excess, float64(packets)/fewPackets)
	if factor > 1 && g.credit < 0 || factor < 0.5 {
		g.oneIn = uint32(min(max(math.Round(float64(g.oneIn)*factor+0.49), 1), maxOneIn))
	}
}
