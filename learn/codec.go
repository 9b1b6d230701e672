package learn

import (
	"encoding/binary"
	"errors"
	"math"
)

// codec writes a model's fields, or reads them, through one list of them (see Model.fields), so
// that the two directions cannot drift apart. Numbers are little-endian and of fixed width.
type codec struct {
	data    []byte // what has been written, or what is left to read
	reading bool
	err     error
}

var errDamaged = errors.New("the learner's state is damaged")

// word passes the low size bytes of x.
func (c *codec) word(x uint64, size int) uint64 {
	var bytes [8]byte
	if !c.reading {
		binary.LittleEndian.PutUint64(bytes[:], x)
		c.data = append(c.data, bytes[:size]...)
		return x
	}
	c.require(len(c.data) >= size)
	c.data = c.data[copy(bytes[:size], c.data):]
	return binary.LittleEndian.Uint64(bytes[:])
}

// require marks what is being read as damaged unless ok.
func (c *codec) require(ok bool) {
	if !ok && c.reading {
		c.err = errDamaged
	}
}

func (c *codec) floats(fields ...*float64) {
	for _, f := range fields {
		*f = math.Float64frombits(c.word(math.Float64bits(*f), 8))
		c.require(!math.IsNaN(*f))
	}
}

func (c *codec) slice(values []float64) {
	for i := range values {
		c.floats(&values[i])
	}
}

func (c *codec) float32(f *float32) {
	*f = math.Float32frombits(uint32(c.word(uint64(math.Float32bits(*f)), 4)))
	c.require(!math.IsNaN(float64(*f)))
}

func (c *codec) int64s(fields ...*int64) {
	for _, f := range fields {
		*f = int64(c.word(uint64(*f), 8))
	}
}

// bounded passes an int that must lie in [least, most], since it is used as an index or a count.
func (c *codec) bounded(n *int, least, most int) {
	*n = int(int32(c.word(uint64(*n), 4)))
	c.require(least <= *n && *n <= most)
	*n = max(least, min(most, *n))
}

func (c *codec) direction(d *Direction) {
	*d = Direction(c.word(uint64(*d), 1))
	c.require(Low <= *d && *d <= High)
}

func (c *codec) bool(b *bool) {
	var x uint64
	if *b {
		x = 1
	}
	*b = c.word(x, 1) != 0
}
