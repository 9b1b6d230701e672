package packets

import (
	"fmt"
	"slices"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/peers"
	"homeostat/sensors/internal/sockets"
)

type direction int

const (
	in direction = iota
	out
	forwarded
	directions
)

// The kinds of packet. New connections to each service follow them in a counter.
const (
	kindICMP = iota
	kindUDP
	kindDNS
	kindSYN
	kindACK
	kindFIN
	kindRST
	kindMisc
	kinds
)

// observables lists what a counter counts, in its order: each kind, then each service, in every direction.
func observables(services []sockets.Service) []series.Observable {
	all := make([]series.Observable, 0, (kinds+len(services))*int(directions))
	add := func(name, what string, minChange float64) {
		// A service that the user has called dns has dns_in and dns_out for its connections.
		if slices.ContainsFunc(services, func(s sockets.Service) bool { return s.Name == name }) {
			name += "_packets"
		}
		for i, flow := range [directions]series.Flow{series.In, series.Out, series.Forwarded} {
			all = append(all, series.Observable{
				Name: name, Description: what + " " + [directions]string{"received", "sent", "forwarded"}[i],
				Resource: series.Packets, Unit: units.PerSecond, MinChange: minChange,
			}.Flowing(flow))
		}
	}
	add("icmp", "ICMP packets", 10)
	add("udp", "UDP packets other than DNS", 100)
	add("dns", "DNS packets over UDP", 20)
	add("tcpsyn", "TCP packets with SYN", 20)
	add("tcpack", "TCP packets of data or acknowledgement", 1000)
	add("tcpfin", "TCP packets with FIN", 20)
	add("tcprst", "TCP packets with RST", 20)
	add("tcpmisc", "Odd TCP packets", 10)
	for _, service := range services {
		add(service.Name+"_new", fmt.Sprintf("Requests to connect to port %d", service.Port), 5)
	}
	return all
}

func (h *header) kind() (int, bool) {
	const dnsPort = 53
	switch {
	case h.protocol == ipICMP || h.protocol == ipICMPv6:
		return kindICMP, true
	case h.protocol == ipUDP && (h.sourcePort == dnsPort || h.destinationPort == dnsPort):
		return kindDNS, true
	case h.protocol == ipUDP:
		return kindUDP, true
	case h.protocol != ipTCP:
		return 0, false
	case h.tcpFlags&tcpSYN != 0:
		return kindSYN, true
	case h.tcpFlags&tcpRST != 0:
		return kindRST, true
	case h.tcpFlags&tcpFIN != 0:
		return kindFIN, true
	case h.tcpFlags&tcpACK != 0:
		return kindACK, true
	}
	return kindMisc, true
}

// flow is the packets of one observable.
type flow struct {
	// packets includes those that the ones seen stand for.
	packets float64
	peers   peers.Tally
}

// counter sorts packets into flows.
type counter struct {
	flows []flow
	// byPort gives the numbers of the services on a port.
	byPort map[uint16][]int
	// anonymous leaves the tallies of peers empty.
	anonymous bool
}

func newCounter(services []sockets.Service) *counter {
	c := &counter{flows: make([]flow, (kinds+len(services))*int(directions)), byPort: map[uint16][]int{}}
	for i, service := range services {
		c.byPort[service.Port] = append(c.byPort[service.Port], i)
	}
	return c
}

// add counts a packet that stands for weight of them.
func (c *counter) add(h *header, way direction, weight float64) {
	kind, ok := h.kind()
	if !ok {
		return
	}
	c.addTo(kind, h, way, weight)
	if h.opens() {
		for _, service := range c.byPort[h.destinationPort] {
			c.addTo(kinds+service, h, way, weight)
		}
	}
}

func (c *counter) addTo(row int, h *header, way direction, weight float64) {
	f := &c.flows[row*int(directions)+int(way)]
	f.packets += weight
	switch {
	case c.anonymous:
	case way == out:
		f.peers.Add(&h.destination, h.servicePort())
	default:
		f.peers.Add(&h.source, h.servicePort())
	}
}

// take returns the flows and starts them afresh.
func (c *counter) take() []flow {
	flows := c.flows
	c.flows = make([]flow, len(flows))
	return flows
}
