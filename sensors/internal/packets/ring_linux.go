package packets

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/afpacket"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	// The ring is 4 MiB, all resident. It holds about 30,000 IPv4 headers.
	blockSize, blocks = 128 << 10, 32
	// idleWait is how soon a capture with no traffic notices that it is closed.
	idleWait = 400 * time.Millisecond
	// transportBytes reach just past TCP's flags.
	transportBytes = 14
	// chainBytes is the snap length where headers are chained: IPv6 extensions, and inner VLAN tags.
	chainBytes = 256
	// maxFilteredLinks keeps the filter short. Further links are left out after capture.
	maxFilteredLinks = 32
)

// openRing listens on all interfaces, present and future, with link headers taken off.
func openRing(delay time.Duration) (*afpacket.TPacket, error) {
	ring, err := afpacket.NewTPacket(
		afpacket.OptSocketType(unix.SOCK_DGRAM|unix.SOCK_CLOEXEC), // measuring commands must not inherit it
		afpacket.TPacketVersion3, afpacket.OptBlockSize(blockSize), afpacket.OptNumBlocks(blocks),
		afpacket.OptBlockTimeout(delay), afpacket.OptPollTimeout(idleWait))
	if errors.Is(err, unix.EAFNOSUPPORT) {
		err = errors.ErrUnsupported
	}
	return ring, err
}

// read takes the sockaddr_ll that the kernel puts before each packet in the ring, of which afpacket
// passes on only the interface. The packet must not be empty, and must lie in the ring, as it does
// unless afpacket.OptAddVLANHeader is set.
func (at *metadata) read(packet []byte, info *gopacket.CaptureInfo) (etherType uint16, err error) {
	// A frame has its header (48 bytes), and then the address. On a SOCK_DGRAM socket the packet starts at
	// TPACKET_ALIGN(TPACKET3_HDRLEN) + 16, which is 96; see tpacket_rcv in net/packet/af_packet.c.
	const distance = 96 - unix.SizeofTpacket3Hdr
	address := (*unix.RawSockaddrLinklayer)(unsafe.Add(unsafe.Pointer(&packet[0]), -distance))
	if address.Family != unix.AF_PACKET || int(address.Ifindex) != info.InterfaceIndex {
		return 0, errors.New("the kernel's ring has an unknown layout")
	}
	etherType = bigEndian.Uint16((*[2]byte)(unsafe.Pointer(&address.Protocol))[:])
	at.link = info.InterfaceIndex
	at.outgoing = address.Pkttype == unix.PACKET_OUTGOING
	at.group = address.Pkttype == unix.PACKET_BROADCAST || address.Pkttype == unix.PACKET_MULTICAST
	at.otherHost = address.Pkttype == unix.PACKET_OTHERHOST
	at.tagged = len(info.AncillaryData) > 0 || isVLAN(etherType)
	return etherType, nil
}

// filter has the kernel pass the headers of one IP packet in oneIn, at random, from the links that matter.
func filter(t *topology, oneIn uint32) ([]bpf.RawInstruction, error) {
	var program []bpf.Instruction
	// on runs the steps only if the value last loaded is this one.
	on := func(value uint32, steps ...bpf.Instruction) {
		program = append(append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(steps))}), steps...)
	}
	drop, keepChain := bpf.RetConstant{}, bpf.RetConstant{Val: chainBytes}
	if oneIn > 1 {
		program = append(program, bpf.LoadExtension{Num: bpf.ExtRand},
			bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: math.MaxUint32 / oneIn, SkipFalse: 1}, drop)
	}
	links := slices.DeleteFunc(slices.Sorted(maps.Keys(t.roles)), func(index int) bool { return t.roles[index] != ignored && t.roles[index] != trunk })
	for _, index := range links[:min(len(links), maxFilteredLinks)] {
		program = append(program, bpf.LoadExtension{Num: bpf.ExtInterfaceIndex})
		if t.roles[index] == ignored {
			on(uint32(index), drop)
		} else {
			on(uint32(index), bpf.LoadExtension{Num: bpf.ExtVLANTagPresent}, bpf.JumpIf{Cond: bpf.JumpEqual, SkipTrue: 1}, drop)
		}
	}
	program = append(program, bpf.LoadExtension{Num: bpf.ExtProto})
	for _, tag := range []uint32{etherVLAN, etherQinQ, etherOldQinQ} {
		on(tag, keepChain)
	}
	on(etherIPv4, bpf.LoadMemShift{}, bpf.TXA{}, bpf.ALUOpConstant{Op: bpf.ALUOpAdd, Val: transportBytes}, bpf.RetA{})
	program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: etherIPv6, SkipTrue: 1}, drop, bpf.LoadAbsolute{Off: 6, Size: 1})
	for _, protocol := range []uint32{ipTCP, ipUDP, ipICMPv6} {
		on(protocol, bpf.RetConstant{Val: 40 + transportBytes})
	}
	return bpf.Assemble(append(program, keepChain))
}
