package capfile

import "fmt"

// Types of block, from draft-ietf-opsawg-pcapng.
const (
	sectionBlock        = 0x0a0d0d0a
	interfaceBlock      = 1
	obsoletePacketBlock = 2
	simplePacketBlock   = 3
	packetBlock         = 6

	// A block is its type, its length, a body, and its length again.
	blockHeader, blockTrailer = 8, 4
	maxInterfaces             = 1 << 16
)

// nextBlock reads on to the next block that holds a packet.
func (r *Reader) nextBlock() (link uint16, frame []byte, err error) {
	for {
		kind, body, err := r.block()
		if err != nil {
			return 0, nil, err
		}
		switch {
		case kind == interfaceBlock && len(body) >= 8 && len(r.links) < maxInterfaces:
			r.links = append(r.links, r.uint16(body))
		case kind == packetBlock && len(body) >= 20:
			return r.packet(r.uint32(body), body[20:], r.uint32(body[12:]))
		case kind == obsoletePacketBlock && len(body) >= 20:
			return r.packet(uint32(r.uint16(body)), body[20:], r.uint32(body[12:]))
		case kind == simplePacketBlock && len(body) >= 4:
			return r.packet(0, body[4:], r.uint32(body))
		case kind == interfaceBlock, kind == packetBlock, kind == obsoletePacketBlock, kind == simplePacketBlock:
			return 0, nil, fmt.Errorf("%w: a block of type %d makes no sense", ErrDamaged, kind)
		}
	}
}

func (r *Reader) block() (kind uint32, body []byte, err error) {
	head, err := r.begin(blockHeader + blockTrailer)
	if err != nil {
		return 0, nil, err
	}
	if kind = r.uint32(head); kind == sectionBlock {
		r.bigEndian, r.links = head[blockHeader] == 0x1a, r.links[:0]
		if r.uint32(head[blockHeader:]) != 0x1a2b3c4d {
			return 0, nil, fmt.Errorf("%w: a section has no byte order", ErrDamaged)
		}
	}
	size := r.uint32(head[4:])
	if size < blockHeader+blockTrailer || size%4 != 0 {
		return 0, nil, fmt.Errorf("%w: a block claims %d bytes", ErrDamaged, size)
	}
	block, err := r.take(int64(size))
	if err != nil {
		return 0, nil, err
	}
	end := len(block) - blockTrailer
	if size <= maxKept && r.uint32(block[end:]) != size {
		return 0, nil, fmt.Errorf("%w: a block's two lengths differ", ErrDamaged)
	}
	return kind, block[blockHeader:end], nil
}

func (r *Reader) packet(interfaceNumber uint32, data []byte, length uint32) (link uint16, frame []byte, err error) {
	if interfaceNumber >= uint32(len(r.links)) {
		return 0, nil, fmt.Errorf("%w: a packet is from interface %d, which is not described", ErrDamaged, interfaceNumber)
	}
	return r.links[interfaceNumber], data[:min(length, uint32(len(data)))], nil
}
