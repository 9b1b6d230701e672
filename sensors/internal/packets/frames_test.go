package packets

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

const (
	here, there, beyond = "192.0.2.1", "192.0.2.2", "198.51.100.2"
	here6, there6       = "2001:db8::1", "2001:db8::2"
)

func be16(v int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(v)) }

// ip builds a packet of the addresses' version.
func ip(from, to string, protocol byte, parts ...[]byte) []byte {
	source, destination, body := netip.MustParseAddr(from), netip.MustParseAddr(to), slices.Concat(parts...)
	if source.Is6() {
		return slices.Concat([]byte{0x60, 0, 0, 0}, be16(len(body)), []byte{protocol, 64}, source.AsSlice(), destination.AsSlice(), body)
	}
	return with(slices.Concat([]byte{0x45, 0}, be16(20+len(body)), []byte{0, 1, 0, 0, 64, protocol, 0, 0}, source.AsSlice(), destination.AsSlice(), body), 0, 0x45)
}

// with sets one byte of an IPv4 header, and mends its checksum.
func with(packet []byte, offset int, value byte) []byte {
	packet[offset], packet[10], packet[11] = value, 0, 0
	sum := 0
	for i := 0; i < 20; i += 2 {
		sum += int(bigEndian.Uint16(packet[i:]))
	}
	sum = sum&0xffff + sum>>16
	copy(packet[10:], be16(^(sum + sum>>16)))
	return packet
}

func tcp(from, to int, flags byte) []byte {
	return slices.Concat(be16(from), be16(to), make([]byte, 8), []byte{0x50, flags}, make([]byte, 6))
}

func udp(from, to int) []byte { return slices.Concat(be16(from), be16(to), be16(8), be16(0)) }

// echoReply draws no answer.
func echoReply() []byte { return []byte{0, 0, 0xff, 0xff, 0, 0, 0, 0} }

func extension(next byte) []byte { return []byte{next, 0, 1, 4, 0, 0, 0, 0} }

func fragment(next byte, offset int) []byte {
	return slices.Concat([]byte{next, 0}, be16(offset|1), make([]byte, 4))
}

func etherTypeOf(packet []byte) []byte {
	if packet[0]>>4 == 6 {
		return be16(etherIPv6)
	}
	return be16(etherIPv4)
}

// ethernet frames a packet for the address 02:00:00:00:00:to, in VLAN 5 under each type of tag.
func ethernet(to byte, packet []byte, tags ...int) []byte {
	frame := []byte{2, 0, 0, 0, 0, to, 2, 0, 0, 0, 0, 2}
	for _, tag := range tags {
		frame = slices.Concat(frame, be16(tag), be16(5))
	}
	return slices.Concat(frame, etherTypeOf(packet), packet)
}

type specimen struct {
	packet []byte
	counts []string
}

func specimens() map[string]specimen {
	is := func(packet []byte, counts ...string) specimen { return specimen{packet, counts} }
	return map[string]specimen{
		"ping":           is(ip(there, here, ipICMP, echoReply()), "icmp_in"),
		"ping, IPv6":     is(ip(here6, there6, ipICMPv6, echoReply()), "icmp_out"),
		"datagram":       is(ip(there, here, ipUDP, udp(40000, 123)), "udp_in"),
		"query":          is(ip(here, there, ipUDP, udp(40000, 53)), "dns_out"),
		"answer":         is(ip(there6, here6, ipUDP, udp(53, 40000)), "dns_in"),
		"request":        is(ip(there, here, ipTCP, tcp(40000, 80, tcpSYN|0xc0)), "tcpsyn_in", "www_new_in"),
		"request out":    is(ip(here6, there6, ipTCP, tcp(80, 22, tcpSYN)), "tcpsyn_out", "ssh_new_out"),
		"acceptance":     is(ip(here, there, ipTCP, tcp(40000, 80, tcpSYN|tcpACK)), "tcpsyn_out"),
		"data":           is(ip(there, here, ipTCP, tcp(40000, 80, tcpACK|8)), "tcpack_in"),
		"end":            is(ip(there, here, ipTCP, tcp(40000, 80, tcpFIN|tcpACK)), "tcpfin_in"),
		"refusal":        is(ip(here, there, ipTCP, tcp(80, 40000, tcpRST|tcpACK)), "tcprst_out"),
		"no flags":       is(ip(there, here, ipTCP, tcp(40000, 80, 0)), "tcpmisc_in"),
		"IP options":     is(with(ip(there, here, ipTCP, []byte{1, 1, 1, 1}, tcp(1, 25, tcpSYN)), 0, 0x46), "tcpsyn_in", "smtp_new_in"),
		"offloaded":      is(with(ip(here, there, ipTCP, tcp(80, 40000, tcpACK)), 3, 0), "tcpack_out"),
		"first fragment": is(with(ip(there, here, ipUDP, udp(53, 1)), 6, 0x20), "dns_in"),
		"later fragment": is(with(ip(there, here, ipUDP, udp(53, 1)), 7, 9), "udp_in"),
		"later TCP":      is(with(ip(there, here, ipTCP, tcp(1, 80, tcpSYN)), 7, 9), "tcpmisc_in"),
		"extensions":     is(ip(there6, here6, ipHopByHop, extension(ipOptions), extension(ipFragment), fragment(ipTCP, 0), tcp(1, 443, tcpSYN)), "tcpsyn_in", "wwws_new_in"),
		"authenticated":  is(ip(there6, here6, ipAuthentication, []byte{ipUDP, 1}, make([]byte, 10), udp(1, 53)), "dns_in"),
		"later, IPv6":    is(ip(there6, here6, ipFragment, fragment(ipUDP, 800), udp(53, 53)), "udp_in"),
		"passing":        is(ip(there, beyond, ipTCP, tcp(40000, 80, tcpSYN)), "tcpsyn_fwd", "www_new_fwd"),
		"to itself":      is(ip(here, here, ipUDP, udp(1, 2)), "udp_in", "udp_out"),
		"multicast":      is(ip(there, "224.0.0.251", ipUDP, udp(5353, 5353))),
		"other protocol": is(ip(there, here, 47, make([]byte, 8))),
	}
}
