package sockets

import (
	"net/netip"
	"slices"

	"homeostat/internal/series"
	"homeostat/sensors/internal/peers"
)

type protocol string

const (
	tcp protocol = "tcp"
	udp protocol = "udp"
)

// connection is a socket with a peer. IPv4 addresses are never in their IPv6 form.
type connection struct {
	protocol      protocol
	local, remote netip.AddrPort
	// opening is true until TCP's handshake is complete.
	opening bool
}

// ends is as much of a connection as is counted.
type ends struct {
	remote                [16]byte
	localPort, remotePort uint16
}

func (c connection) ends() ends { return ends{c.remote.Addr().As16(), c.local.Port(), c.remote.Port()} }

// flow is what is known of the connections of one service in one direction.
type flow struct {
	peers.Tally
	handshakes int64
}

func (f *flow) reading(o series.Observable) series.Reading {
	sources := f.Sources(1)
	if sources != nil {
		sources.Handshakes = f.handshakes
	}
	return o.From(float64(f.Events()), sources)
}

// tally sorts connections into flows. Its size does not depend on their number.
type tally struct {
	// services is sorted by port, and ports, in and out run parallel to it.
	services []Service
	ports    []uint16
	in, out  []flow
}

func newTally(services []Service) *tally {
	t := &tally{in: make([]flow, len(services)), out: make([]flow, len(services))}
	t.services = slices.SortedStableFunc(slices.Values(services), func(a, b Service) int { return int(a.Port) - int(b.Port) })
	for _, service := range t.services {
		t.ports = append(t.ports, service.Port)
	}
	return t
}

// add takes a connection from whichever source and namespace, and reports whether it has a watched port.
func (t *tally) add(c connection) bool { return t.addEnds(new(c.ends()), c.protocol, c.opening) }

func (t *tally) addEnds(e *ends, p protocol, opening bool) (watched bool) {
	addTo := func(flows []flow, port uint16) {
		if len(t.ports) == 0 || port > t.ports[len(t.ports)-1] {
			return // One end of nearly every connection has such a port.
		}
		for i, _ := slices.BinarySearch(t.ports, port); i < len(t.ports) && t.ports[i] == port; i++ {
			if p == tcp || t.services[i].UDP {
				watched = true
				if flows[i].Add(&e.remote, port); p == tcp && !opening {
					flows[i].handshakes++
				}
			}
		}
	}
	addTo(t.in, e.localPort)
	addTo(t.out, e.remotePort)
	return watched
}

// watched returns the ports that matter for a protocol.
func (t *tally) watched(p protocol) []uint16 {
	var ports []uint16
	for _, service := range t.services {
		if p == tcp || service.UDP {
			ports = append(ports, service.Port)
		}
	}
	return ports
}
