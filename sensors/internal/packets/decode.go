// Package packets counts packets by kind and direction, from the network or from a capture file.
package packets

import "encoding/binary"

var bigEndian = binary.BigEndian

const (
	etherIPv4, etherIPv6                    = 0x0800, 0x86dd
	etherVLAN, etherQinQ, etherOldQinQ      = 0x8100, 0x88a8, 0x9100
	ipICMP, ipTCP, ipUDP, ipICMPv6          = 1, 6, 17, 58
	ipHopByHop, ipRouting, ipOptions        = 0, 43, 60
	ipFragment, ipAuthentication            = 44, 51
	tcpFIN, tcpSYN, tcpRST, tcpACK     byte = 0x01, 0x02, 0x04, 0x10
)

// header is all that is kept of a packet. IPv4 addresses are in their IPv6 form.
// What the packet was too short to hold is zero.
type header struct {
	source, destination         [16]byte
	sourcePort, destinationPort uint16
	protocol, tcpFlags, hops    byte
	// mark is made of fields that neither routing nor NAT changes.
	mark uint64
}

func isVLAN(etherType uint16) bool {
	return etherType == etherVLAN || etherType == etherQinQ || etherType == etherOldQinQ
}

// decode reads what follows a link's header, and reports whether it is IP with both addresses.
// Unlike gopacket's layers it accepts headers that are cut short, as a snap length leaves them.
func (h *header) decode(etherType uint16, data []byte) bool {
	for isVLAN(etherType) && len(data) >= 4 {
		etherType, data = bigEndian.Uint16(data[2:]), data[4:]
	}
	*h = header{}
	switch {
	case etherType == etherIPv4 && len(data) >= 20 && data[0]>>4 == 4 && data[0]&0x0f >= 5:
		h.decodeIPv4(data)
	case etherType == etherIPv6 && len(data) >= 40 && data[0]>>4 == 6:
		h.decodeIPv6(data)
	default:
		return false
	}
	return true
}

// unpadded cuts data to the length that its header gives. Offloaded and jumbo packets give 0.
func unpadded(data []byte, length uint16) []byte {
	if length == 0 {
		return data
	}
	return data[:min(len(data), int(length))]
}

func skip(data []byte, count int) []byte { return data[min(len(data), count):] }

func (h *header) decodeIPv4(data []byte) {
	// Whole words are written, since reading one that was written byte by byte stalls the processor.
	const mapped = 0xffff << 32
	bigEndian.PutUint64(h.source[8:], mapped|uint64(bigEndian.Uint32(data[12:])))
	bigEndian.PutUint64(h.destination[8:], mapped|uint64(bigEndian.Uint32(data[16:])))
	h.hops, h.protocol, h.mark = data[8], data[9], uint64(bigEndian.Uint16(data[4:]))<<32
	if offset := bigEndian.Uint16(data[6:]) & 0x1fff; offset == 0 {
		h.decodeTransport(skip(unpadded(data, bigEndian.Uint16(data[2:])), int(data[0]&0x0f)*4))
	}
}

func (h *header) decodeIPv6(data []byte) {
	h.source, h.destination = [16]byte(data[8:]), [16]byte(data[24:])
	h.hops, h.protocol, h.mark = data[7], data[6], uint64(bigEndian.Uint32(data)&0xfffff)<<32
	for data = unpadded(data[40:], bigEndian.Uint16(data[4:])); len(data) >= 2; {
		var size int
		switch h.protocol {
		case ipHopByHop, ipRouting, ipOptions:
			size = (int(data[1]) + 1) * 8
		case ipAuthentication:
			size = (int(data[1]) + 2) * 4
		case ipFragment:
			if size = 8; len(data) < 4 || bigEndian.Uint16(data[2:])>>3 != 0 {
				size = len(data) // only the first fragment holds further headers
			}
		default:
			h.decodeTransport(data)
			return
		}
		h.protocol, data = data[0], skip(data, size)
	}
}

func (h *header) decodeTransport(data []byte) {
	if len(data) >= 4 && (h.protocol == ipTCP || h.protocol == ipUDP) {
		h.sourcePort, h.destinationPort = bigEndian.Uint16(data), bigEndian.Uint16(data[2:])
	}
	switch {
	case h.protocol == ipTCP && len(data) >= 14:
		h.tcpFlags = data[13]
		h.mark |= uint64(bigEndian.Uint32(data[4:]) ^ bigEndian.Uint32(data[8:])) // sequence numbers
	case h.protocol == ipUDP && len(data) >= 6:
		h.mark |= uint64(bigEndian.Uint16(data[4:])) // length
	case (h.protocol == ipICMP || h.protocol == ipICMPv6) && len(data) >= 8:
		h.mark |= uint64(data[0])<<16 | uint64(bigEndian.Uint16(data[6:])) // type and sequence number
	}
}

// opens reports whether the packet asks for a new TCP connection.
func (h *header) opens() bool { return h.tcpFlags&(tcpSYN|tcpACK|tcpRST) == tcpSYN }

// servicePort is the port that most likely names the service, or 0 if the packet has none.
func (h *header) servicePort() uint16 {
	const firstEphemeral = 32768
	if h.opens() || min(h.sourcePort, h.destinationPort) >= firstEphemeral || h.sourcePort == 0 {
		return h.destinationPort
	}
	return min(h.sourcePort, h.destinationPort)
}

// toGroup reports whether the destination is multicast, or the broadcast to all.
func (h *header) toGroup() bool {
	return h.destination[0] == 0xff || [12]byte(h.destination[:]) == [12]byte{10: 0xff, 0xff} && h.destination[12] >= 224
}
