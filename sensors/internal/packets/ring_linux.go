package packets

import (
	"errors"
	"iter"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	// The ring is 4 MiB, all resident. It holds about 30,000 IPv4 headers.
	blockSize, blocks = 128 << 10, 32
	// idleWait is how soon a capture with no traffic notices that it is closed.
	idleWait = 400 * time.Millisecond
)

// ring is a TPACKET_V3 socket; see packet(7) and the kernel's packet_mmap.rst. It is read a block at a time.
// gopacket's afpacket hides the blocks and a packet's direction, and its locks are a fifth of a flood's cost.
type ring struct {
	fd     int
	memory []byte
	// next is the number of the block to read.
	next int
	// seen and dropped are the kernel's counts, which it clears as it gives them. They wrap around.
	seen, dropped uint32
}

// openRing listens on all interfaces, present and future, with link headers taken off.
// The kernel hands over a block once it is full, or has waited for delay.
func openRing(delay time.Duration) (*ring, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if errors.Is(err, unix.EAFNOSUPPORT) {
		return nil, errors.ErrUnsupported
	} else if err != nil {
		return nil, err
	}
	r := &ring{fd: fd}
	err = unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3)
	if err == nil {
		err = unix.SetsockoptTpacketReq3(fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq3{
			Block_size: blockSize, Block_nr: blocks, Frame_size: blockSize, Frame_nr: blocks, Retire_blk_tov: uint32(delay.Milliseconds()),
		})
	}
	if err == nil {
		r.memory, err = unix.Mmap(fd, 0, blockSize*blocks, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: networkOrder(unix.ETH_P_ALL)})
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// networkOrder turns a number to the network's byte order, or back.
func networkOrder(n uint16) uint16 { return bigEndian.Uint16((*[2]byte)(unsafe.Pointer(&n))[:]) }

func (r *ring) close() { _, _ = unix.Munmap(r.memory), unix.Close(r.fd) }

func (r *ring) setFilter(program []bpf.RawInstruction) error {
	return unix.SetsockoptSockFprog(r.fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER,
		&unix.SockFprog{Len: uint16(len(program)), Filter: (*unix.SockFilter)(unsafe.Pointer(&program[0]))})
}

// updateCounts brings seen and dropped up to date.
func (r *ring) updateCounts() error {
	counts, err := unix.GetsockoptTpacketStatsV3(r.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err == nil {
		r.seen, r.dropped = r.seen+counts.Packets, r.dropped+counts.Drops
	}
	return err
}

func (r *ring) block() *unix.TpacketHdrV1 {
	return (*unix.TpacketHdrV1)(unsafe.Pointer(&r.memory[r.next*blockSize+int(unsafe.Offsetof(unix.TpacketBlockDesc{}.Hdr))]))
}

// ready reports whether the kernel has handed over the next block.
func (r *ring) ready() bool {
	return atomic.LoadUint32(&r.block().Block_status)&unix.TP_STATUS_USER != 0
}

// await returns when a block may be ready, or after idleWait.
func (r *ring) await() error {
	if r.ready() {
		return nil
	}
	events := []unix.PollFd{{Fd: int32(r.fd), Events: unix.POLLIN}}
	if _, err := unix.Poll(events, int(idleWait.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		return err
	}
	if events[0].Revents&unix.POLLERR != 0 {
		return errors.New("the packet socket has failed")
	}
	return nil
}

// frame is a packet in the ring. The kernel has cut it short as the filter says.
type frame struct {
	unix.Tpacket3Hdr
	address unix.RawSockaddrLinklayer
}

// frames yields those of the next block, if it is ready, and gives the block back.
func (r *ring) frames() iter.Seq[*frame] {
	return func(yield func(*frame) bool) {
		if !r.ready() {
			return
		}
		block := r.block()
		at := r.next*blockSize + int(block.Offset_to_first_pkt)
		for range block.Num_pkts {
			f := (*frame)(unsafe.Pointer(&r.memory[at]))
			if at += int(f.Next_offset); !yield(f) {
				break
			}
		}
		atomic.StoreUint32(&block.Block_status, unix.TP_STATUS_KERNEL)
		r.next = (r.next + 1) % blocks
	}
}

func (f *frame) packet() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(f), f.Mac)), f.Snaplen)
}

func (f *frame) etherType() uint16 { return networkOrder(f.address.Protocol) }

func (f *frame) metadata() metadata {
	kind := f.address.Pkttype
	return metadata{
		link: int(f.address.Ifindex), outgoing: kind == unix.PACKET_OUTGOING, otherHost: kind == unix.PACKET_OTHERHOST,
		group:  kind == unix.PACKET_BROADCAST || kind == unix.PACKET_MULTICAST,
		tagged: f.Status&unix.TP_STATUS_VLAN_VALID != 0 || isVLAN(f.etherType()),
	}
}
