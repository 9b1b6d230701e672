package gather

import (
	"encoding/binary"
	"iter"
	"math"

	"homeostat/datasets/internal/cell"
)

// Tape holds samples as they were read, with both readings of those that have two, in about eleven
// bytes each. It grows by chunks, so that nothing is copied. The zero value is empty.
type Tape struct {
	chunks [][]byte
	last   int64
	count  int
}

// A record is the step in time with these flags below it, the value, and then the other readings.
const (
	flagWall = 1 << iota
	flagOtherTime
	flagOtherValue
	flagBits = iota

	longestRecord = 2*binary.MaxVarintLen64 + 16
	largestChunk  = 16 << 10
)

// Add appends a sample.
func (t *Tape) Add(m cell.Moment, n cell.Number) {
	if end := len(t.chunks) - 1; end < 0 || cap(t.chunks[end])-len(t.chunks[end]) < longestRecord {
		t.chunks = append(t.chunks, make([]byte, 0, min(128+4*t.count, largestChunk)))
	}
	head := (m.Milli - t.last) << flagBits
	if m.Wall {
		head |= flagWall
	}
	if m.Other != m.Milli {
		head |= flagOtherTime
	}
	if n.Other != n.Value {
		head |= flagOtherValue
	}
	b := binary.AppendVarint(t.chunks[len(t.chunks)-1], head)
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(n.Value))
	if head&flagOtherTime != 0 {
		b = binary.AppendVarint(b, m.Other-m.Milli)
	}
	if head&flagOtherValue != 0 {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(n.Other))
	}
	t.chunks[len(t.chunks)-1], t.last = b, m.Milli
	t.count++
}

// Drain gives the samples in the order in which they came, and frees them as it goes.
func (t *Tape) Drain() iter.Seq2[cell.Moment, cell.Number] {
	return func(yield func(cell.Moment, cell.Number) bool) {
		chunks := t.chunks
		*t = Tape{}
		var last int64
		for i, b := range chunks {
			chunks[i] = nil
			for len(b) > 0 {
				head, size := binary.Varint(b)
				last += head >> flagBits
				m, n := cell.Instant(last), cell.Exact(float(b[size:]))
				m.Wall, b = head&flagWall != 0, b[size+8:]
				if head&flagOtherTime != 0 {
					step, size := binary.Varint(b)
					m.Other, b = last+step, b[size:]
				}
				if head&flagOtherValue != 0 {
					n.Other, b = float(b), b[8:]
				}
				if !yield(m, n) {
					return
				}
			}
		}
	}
}

func float(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }
