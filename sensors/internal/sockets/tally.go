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

// add takes every connection found, from whichever source and namespace.
func (t *tally) add(c connection) {
	t.addTo(t.in, c.local.Port(), c)
	t.addTo(t.out, c.remote.Port(), c)
}

func (t *tally) addTo(flows []flow, port uint16, c connection) {
	if len(t.ports) == 0 || port > t.ports[len(t.ports)-1] {
		return // One end of nearly every connection has such a port.
	}
	for i, _ := slices.BinarySearch(t.ports, port); i < len(t.ports) && t.ports[i] == port; i++ {
		if c.protocol == tcp || t.services[i].UDP {
			remote := c.remote.Addr().As16()
			if flows[i].Add(&remote, port); c.protocol == tcp && !c.opening {
				flows[i].handshakes++
			}
		}
	}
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
