package packets

import (
	"math"
	"time"
)

const (
	// burstAllowance is how long unused CPU time is kept, so that a short burst is counted in full.
	burstAllowance = 10 * time.Second
	// throttleStep is the shortest span that CPU time is judged over.
	throttleStep = 50 * time.Millisecond
	// fewPackets in a step cost less than waking up does, so sampling them would save nothing.
	fewPackets = 100
	maxOneIn   = 1 << 16
)

// throttle keeps capture under its share of a core, by choosing how few packets to look at.
type throttle struct {
	share float64
	// credit is in seconds of CPU time.
	credit float64
	oneIn  uint32
}

func newThrottle(percent float64) throttle {
	return throttle{share: percent / 100, credit: percent / 100 * burstAllowance.Seconds(), oneIn: 1}
}

// step takes the CPU time used and the packets read in a span, and sets oneIn for the next.
func (g *throttle) step(span, used time.Duration, packets uint32) {
	allowed := g.share * span.Seconds()
	g.credit = min(max(g.credit+allowed-used.Seconds(), -g.share), g.share*burstAllowance.Seconds())
	// Aiming under the ceiling pays back what was overspent.
	excess := max(used.Seconds()/(0.8*allowed), 1.0/16)
	factor := min(excess, float64(packets)/fewPackets)
	if factor > 1 && g.credit < 0 || factor < 0.5 {
		g.oneIn = uint32(min(max(math.Round(float64(g.oneIn)*factor+0.49), 1), maxOneIn))
	}
}

// weighting follows the kernel's counts, to say how many real packets each one read stands for.
// Places in the stream of packets wrap around, as the kernel's counters do.
type weighting struct {
	// queued and read are the numbers of packets put into the ring and taken from it.
	queued, read uint32
	dropped      uint32
	// oneIn is the rate of sampling of the next packet read, and nextOneIn that from changeAt on.
	oneIn, nextOneIn, changeAt uint32
	// unassigned is the weight of dropped packets that none has been given yet.
	unassigned float64
}

// reached reports whether all packets before a place have been read.
func (l *weighting) reached(place uint32) bool { return int32(l.read-place) >= 0 }

// update takes the kernel's totals, and returns the number of new drops.
func (l *weighting) update(packets, drops uint32) uint32 {
	fresh := drops - l.dropped
	l.queued, l.dropped = packets-drops, drops
	if l.reached(l.queued) {
		l.read = l.queued // the kernel's totals miss what came while the ring was being opened
	}
	l.unassigned += float64(fresh) * float64(l.nextOneIn)
	return fresh
}

// resample notes that packets not yet queued are sampled at another rate.
func (l *weighting) resample(oneIn uint32) { l.nextOneIn, l.changeAt = oneIn, l.queued }

// settled reports whether the packets of an earlier rate of sampling have all been read.
func (l *weighting) settled() bool {
	if l.oneIn != l.nextOneIn && l.reached(l.changeAt) {
		l.oneIn = l.nextOneIn
	}
	return l.oneIn == l.nextOneIn
}

// next returns the weight of the packet just read. Drops are shared among the packets that filled
// the ring at the time, so they swell the flood that caused them and not the calm around it.
func (l *weighting) next() float64 {
	l.settled()
	weight := float64(l.oneIn)
	if l.unassigned > 0 && !l.reached(l.queued) {
		share := l.unassigned / float64(l.queued-l.read)
		weight, l.unassigned = weight+share, l.unassigned-share
	}
	l.read++
	return weight
}
