// Package capfile reads the records of pcap and pcapng files, gzipped or not.
//
// gopacket's pcapgo (1.8.0) would not do. It allocates for each pcapng packet that has flags, takes a
// pcap file that is cut off after a record's header for a whole one, and refuses some that tcpdump
// reads: pcapng 1.2, pcap 2.3, and a record that is longer than the length it gives for its packet.
package capfile

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	bufferSize = 256 << 10
	// maxKept is how much of a record is given. The rest is passed over.
	maxKept = 64 << 10
	// maxRecord is the longest record or block that is believed.
	maxRecord = 128 << 20
)

// After these errors, the records that came before are still good.
var (
	ErrCutOff  = errors.New("the file is cut off")
	ErrDamaged = errors.New("the file is damaged")
)

var errNotCapture = errors.New("not a pcap or pcapng file; make one with `tcpdump -w FILE`")

// Reader gives one record after another.
type Reader struct {
	input     *bufio.Reader
	bigEndian bool
	// recordHeader is the size of a pcap file's record headers, and 0 for pcapng.
	recordHeader int
	// links holds the link type of each interface.
	links []uint16
	// long holds the start of a record that is too long to give whole.
	long []byte
}

// Open finds out the file's format.
func Open(file io.Reader) (*Reader, error) {
	r := &Reader{input: bufio.NewReaderSize(file, bufferSize)}
	if magic, _ := r.input.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(r.input)
		if err != nil {
			return nil, fmt.Errorf("cannot unzip it: %w", err)
		}
		r.input = bufio.NewReaderSize(unzipped, bufferSize)
	}
	const fileHeader = 24
	head, err := r.input.Peek(fileHeader)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("too short, so %w", errNotCapture)
	}
	r.bigEndian = head[0] == 0xa1
	switch r.uint32(head) {
	case sectionBlock:
		return r, nil
	case 0xa1b2c3d4, 0xa1b23c4d: // microseconds, nanoseconds
		r.recordHeader = 16
	case 0xa1b2cd34: // Kuznetzov's
		r.recordHeader = 24
	default:
		return nil, errNotCapture
	}
	r.links = []uint16{uint16(r.uint32(head[20:]))} // the upper half describes checksums
	_, err = r.input.Discard(fileHeader)
	return r, err
}

// Next returns a record's link type and bytes, which last until the next call. It gives io.EOF at the end.
func (r *Reader) Next() (link uint16, frame []byte, err error) {
	if r.recordHeader == 0 {
		return r.nextBlock()
	}
	head, err := r.begin(r.recordHeader)
	if err != nil {
		return 0, nil, err
	}
	record, err := r.take(int64(r.recordHeader) + int64(r.uint32(head[8:])))
	if err != nil {
		return 0, nil, err
	}
	return r.links[0], record[r.recordHeader:], nil
}

// begin looks at the start of a record, before which the file may end.
func (r *Reader) begin(size int) ([]byte, error) {
	head, err := r.input.Peek(size)
	if err == nil || len(head) == 0 && errors.Is(err, io.EOF) {
		return head, err
	}
	return nil, midRecord(err)
}

// take moves past a record, and returns at most maxKept bytes of it.
func (r *Reader) take(size int64) ([]byte, error) {
	if size > maxRecord {
		return nil, fmt.Errorf("%w: a record claims %d bytes", ErrDamaged, size)
	}
	record, err := r.input.Peek(int(min(size, maxKept)))
	if err != nil {
		return nil, midRecord(err)
	}
	if size > maxKept {
		r.long = append(r.long[:0], record...)
		record = r.long
	}
	if _, err := r.input.Discard(int(size)); err != nil {
		return nil, midRecord(err)
	}
	return record, nil
}

func midRecord(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCutOff
	}
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

func (r *Reader) uint32(b []byte) uint32 {
	if r.bigEndian {
		return binary.BigEndian.Uint32(b)
	}
	return binary.LittleEndian.Uint32(b)
}

func (r *Reader) uint16(b []byte) uint16 {
	if r.bigEndian {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}
