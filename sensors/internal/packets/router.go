package packets

// metadata is where and how the kernel showed a packet.
type metadata struct {
	link int
	// outgoing is false for a packet that arrives. Its frame may be for a group, or for another host.
	outgoing, group, otherHost bool
	tagged                     bool
}

// arrival is a packet that may yet be seen to leave again.
type arrival struct {
	header
	// weight is what the packet adds to the host's own traffic if it stays; 0 if it is not for the host.
	weight  float64
	waiting bool
}

// arrivals holds the latest few. Forwarding takes microseconds, so that is enough.
type arrivals [256]arrival

func (a *arrivals) slot(h *header) *arrival { return &a[h.mark*0x9e3779b97f4a7c15>>56] }

// claim reports whether a leaving packet is one that arrived with spent more hops, and forgets that one.
func (a *arrivals) claim(h *header, spent byte) bool {
	s := a.slot(h)
	if !s.waiting || s.mark != h.mark || s.protocol != h.protocol || s.tcpFlags != h.tcpFlags || s.hops != h.hops+spent {
		return false
	}
	s.waiting = false
	return true
}

// router gives each live packet its direction, and counts it once. Addresses alone cannot tell:
// with NAT, a packet for a container arrives addressed to the host. So on a host that forwards,
// an arrival is counted only once it is clear that it has not left again.
type router struct {
	*counter
	topology        *topology
	routed, bridged arrivals
	// last is the role of the latest packet's link, which spares a flood the lookup.
	last struct {
		topology *topology
		link     int
		role     role
	}
}

func (r *router) see(h *header, at *metadata, weight float64) {
	if last := &r.last; last.topology != r.topology || last.link != at.link {
		last.topology, last.link, last.role = r.topology, at.link, r.topology.role(at.link)
	}
	switch role := r.last.role; {
	case role == ignored, role == trunk && at.tagged:
	case role == bridgePort && !at.outgoing:
		*r.bridged.slot(h) = arrival{header: *h, waiting: !at.group}
	case role == bridgePort:
		if r.bridged.slot(h).source == h.source && r.bridged.claim(h, 0) {
			r.add(h, forwarded, weight)
		}
	case role == loopback && at.outgoing:
		r.add(h, out, weight)
	case role == loopback:
		r.add(h, in, weight)
	case at.outgoing:
		r.add(h, r.departure(h), weight)
	default:
		r.arrive(h, at, weight)
	}
}

func (r *router) departure(h *header) direction {
	// A host that is still asking for an address sends from none.
	unaddressed := h.source == [16]byte{} || h.source == [16]byte{10: 0xff, 0xff}
	if r.topology.routes && (r.routed.claim(h, 1) || !r.topology.addresses[h.source] && !unaddressed) {
		return forwarded
	}
	return out
}

func (r *router) arrive(h *header, at *metadata, weight float64) {
	if at.group || !r.topology.routes {
		if !at.otherHost || r.topology.addresses[h.destination] {
			r.add(h, in, weight)
		}
		return
	}
	if !r.topology.addresses[h.destination] {
		weight = 0
	}
	slot := r.routed.slot(h)
	r.settle(slot)
	*slot = arrival{*h, weight, true}
}

func (r *router) settle(a *arrival) {
	if a.waiting && a.weight > 0 {
		r.add(&a.header, in, a.weight)
	}
	a.waiting = false
}

// take returns the flows, with every arrival that has stayed, and starts afresh.
func (r *router) take() []flow {
	for i := range r.routed {
		r.settle(&r.routed[i])
	}
	return r.counter.take()
}
