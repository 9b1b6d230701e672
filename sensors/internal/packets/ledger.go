package packets

// ledger follows the kernel's counts, to say how many real packets each one read stands for.
// Places in the stream of packets wrap around, as the kernel's counters do.
type ledger struct {
	// queued and read are the numbers of packets put into the ring and taken from it.
	queued, read uint32
	dropped      uint32
	// oneIn is the rate of sampling of the next packet read, and nextOneIn that from changeAt on.
	oneIn, nextOneIn, changeAt uint32
	// owed is the weight of dropped packets that none has been given yet.
	owed float64
}

// reached reports whether all packets before a place have been read.
func (l *ledger) reached(place uint32) bool { return int32(l.read-place) >= 0 }

// backlog is the number of packets that waited in the ring at the last update.
func (l *ledger) backlog() uint32 { return l.queued - l.read }

// update takes the kernel's totals, and returns the number of new drops.
func (l *ledger) update(packets, drops uint32) uint32 {
	fresh := drops - l.dropped
	l.queued, l.dropped = packets-drops, drops
	if l.reached(l.queued) {
		l.read = l.queued // the kernel's totals miss what came while the ring was being opened
	}
	l.owed += float64(fresh) * float64(l.nextOneIn)
	return fresh
}

// resample notes that packets not yet queued are sampled at another rate.
func (l *ledger) resample(oneIn uint32) { l.nextOneIn, l.changeAt = oneIn, l.queued }

// settled reports whether the packets of an earlier rate of sampling have all been read.
func (l *ledger) settled() bool {
	if l.oneIn != l.nextOneIn && l.reached(l.changeAt) {
		l.oneIn = l.nextOneIn
	}
	return l.oneIn == l.nextOneIn
}

// next returns the weight of the packet just read. Drops are shared among the packets that filled
// the ring at the time, so they swell the flood that caused them and not the calm around it.
func (l *ledger) next() float64 {
	l.settled()
	weight := float64(l.oneIn)
	if l.owed > 0 && !l.reached(l.queued) {
		share := l.owed / float64(l.queued-l.read)
		weight, l.owed = weight+share, l.owed-share
	}
	l.read++
	return weight
}
