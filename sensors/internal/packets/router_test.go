package packets

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/sensors/internal/sockets"
)

// stack is a bridge on a VLAN on a bond of two, with a container and a macvlan device beside it.
func stack(options Options) *router {
	t := newTopology(map[int]link{
		1: {name: "lo", loopback: true}, 2: {name: "eth0", master: 4}, 3: {name: "eth1", master: 4}, 4: {name: "bond0", kind: "bond"},
		5: {name: "bond0.5", kind: "vlan", parent: 4, master: 6}, 6: {name: "br0", kind: "bridge"}, 7: {name: "veth0", kind: "veth", master: 6},
		8: {name: "mac0", kind: "macvlan", parent: 4},
	}, options)
	t.addresses, t.routes = map[[16]byte]bool{netip.MustParseAddr(here).As16(): true}, true
	return &router{counter: newCounter(sockets.Services(nil)), topology: t}
}

func (r *router) show(packet []byte, sightings ...metadata) {
	var h header
	h.decode(etherIPv4, packet)
	for _, at := range sightings {
		r.see(&h, &at, 1)
	}
}

func (r *router) counted() map[string]float64 {
	counts, names := map[string]float64{}, observables(sockets.Services(nil))
	for i, f := range r.take() {
		if f.packets > 0 {
			counts[names[i].Name] = f.packets
		}
	}
	return counts
}

func TestStackedDevicesCountAPacketOnce(t *testing.T) {
	for _, names := range [][]string{nil, {"eth*"}, {"bond0"}, {"bond*"}, {"br0"}, {"eth0", "bond0"}} {
		r := stack(Options{Interfaces: names})
		path := []metadata{{link: 2, tagged: true}, {link: 4, tagged: true}, {link: 5}, {link: 6}}
		r.show(ip(there, here, ipICMP, echoReply()), path...)
		for i := len(path) - 1; i >= 0; i-- {
			path[i].outgoing = true
			r.show(ip(here, there, ipICMP, echoReply()), path[i])
		}
		require.Equal(t, map[string]float64{"icmp_in": 1, "icmp_out": 1}, r.counted(), "%v", names)
	}
	r := stack(Options{})
	r.show(ip(there, here, ipUDP, udp(1, 2)), metadata{link: 3, otherHost: true}, metadata{link: 4, otherHost: true}, metadata{link: 8})
	require.Equal(t, map[string]float64{"udp_in": 1}, r.counted())
}

func TestTranslatedPacketsAreForwardedOnly(t *testing.T) {
	const container = "172.17.0.2"
	r := stack(Options{})
	r.show(ip(there, here, ipTCP, tcp(40000, 8080, tcpSYN)), metadata{link: 2}, metadata{link: 4})
	r.show(with(ip(there, container, ipTCP, tcp(40000, 80, tcpSYN)), 8, 63), metadata{link: 6, outgoing: true}, metadata{link: 7, outgoing: true})
	r.show(ip(container, there, ipTCP, tcp(80, 40000, tcpSYN|tcpACK)), metadata{link: 7}, metadata{link: 6})
	r.show(with(ip(here, there, ipTCP, tcp(8080, 40000, tcpSYN|tcpACK)), 8, 63), metadata{link: 4, outgoing: true}, metadata{link: 2, outgoing: true})
	require.Equal(t, map[string]float64{"tcpsyn_fwd": 2, "www_new_fwd": 1}, r.counted())
}

func TestThrottleHoldsTheCeilingAndLetsGo(t *testing.T) {
	const perPacket = 100 * time.Nanosecond
	g := newThrottle(5)
	run := func(span time.Duration, perStep uint32) (used time.Duration) {
		for range span / throttleStep {
			read := perStep / g.oneIn
			used += time.Duration(read) * perPacket
			g.step(throttleStep, time.Duration(read)*perPacket, read)
		}
		return used
	}
	run(400*time.Millisecond, 500_000)
	require.EqualValues(t, 1, g.oneIn, "a short burst is counted in full")
	run(time.Second, 500_000)
	require.InDelta(t, 0.035, run(time.Minute, 500_000).Minutes(), 0.016)
	run(time.Second, 50)
	require.EqualValues(t, 1, g.oneIn)
}
