package learn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// stateVersion changes with the fields below, and with any change to what they mean. A state of
// another version is refused, and its owner learns the history again.
const stateVersion = 1

// AppendBinary appends the model's state, without its settings. It never fails.
func (m *Model) AppendBinary(b []byte) ([]byte, error) {
	c := codec{data: append(b, stateVersion)}
	m.fields(&c)
	return c.data, nil
}

// MarshalBinary gives the model's state, without its settings. It never fails.
func (m *Model) MarshalBinary() ([]byte, error) { return m.AppendBinary(nil) }

// Restore reads what MarshalBinary wrote. The model then goes on exactly as the original would have.
func Restore(data []byte, s Settings) (*Model, error) {
	if len(data) == 0 {
		return nil, errDamaged
	}
	if data[0] != stateVersion {
		return nil, fmt.Errorf("the learner's state has version %d, and this learner reads version %d", data[0], stateVersion)
	}
	m, c := New(s), codec{data: data[1:], reading: true}
	m.fields(&c)
	c.require(len(c.data) == 0)
	if c.err != nil {
		return nil, c.err
	}
	return m, nil
}

// fields is the stored format.
func (m *Model) fields(c *codec) {
	c.int64s(&m.pace.samples, &m.pace.last)
	c.floats(&m.pace.age, &m.pace.cadence, &m.pace.finer, &m.pace.finerAge, (*float64)(&m.resolution))
	c.bounded(&m.pace.quick, 0, finerRun)
	c.require(m.pace.samples >= 0 && m.pace.age >= 0 && 0 <= m.pace.cadence && m.pace.cadence <= hour)
	c.require(0 < m.resolution && m.resolution <= 1)

	c.bounded(&m.outlook.slot, noSlot, slotsPerWeek-1)
	c.floats(&m.outlook.mean, &m.outlook.lowest, &m.outlook.highest, &m.outlook.uncertainty)
	c.floats(&m.outlook.nearSpread, &m.outlook.visits, &m.outlook.jobSpread, &m.outlook.shrunk)
	c.bool(&m.outlook.known)
	c.bool(&m.outlook.borrowed)

	c.floats(&m.level.shift, &m.level.slope, &m.level.latest, &m.spread)
	c.floats(&m.smoothed.slow, &m.smoothed.centre, &m.smoothed.lasting, &m.smoothed.roughness)
	c.slice(m.deviation.factors[:])
	c.slice(m.distribution[:])

	c.slice(m.recent.values[:])
	c.slice(m.recent.forecasts[:])
	c.bounded(&m.recent.next, 0, recentSamples-1)
	c.floats(&m.recent.local, &m.recent.usual, &m.recent.away)

	c.direction(&m.excursion.direction)
	c.bool(&m.excursion.rare)
	c.floats(&m.excursion.seconds, &m.excursion.residual)
	c.bool(&m.incident.seen)
	c.int64s(&m.incident.last)

	m.visits.fields(c)
	m.tails.fields(c)
	m.records.fields(c)
	m.extremes.fields(c)
	m.profile.fields(c)
}

func (q *visits) fields(c *codec) {
	c.bounded(&q.count, 0, len(q.queue))
	for i := range q.count {
		v := &q.queue[i]
		c.bounded(&v.slot, 0, slotsPerWeek-1)
		c.bounded(&v.span, 1, hour/slotSeconds)
		c.int64s(&v.start)
		c.floats(&v.values, &v.spreads, &v.clipped, &v.samples, &v.rare, &v.noise)
		c.direction(&v.outlier)
	}
}

func (t *tails) fields(c *codec) {
	for side := range 2 {
		for _, tail := range []*tail{&t.departure[side], &t.firstDay[side], &t.jump[side]} {
			c.floats(&tail.upper, &tail.far, &tail.samples)
		}
	}
}

func (r *records) fields(c *codec) {
	c.floats(&r.stageSamples, &r.stageSeconds, &r.roughness.best, &r.roughness.pending)
	for side := range 2 {
		for _, record := range []*record{&r.value[side], &r.slow[side], &r.departure[side]} {
			c.floats(&record.best, &record.pending)
		}
	}
}

func (e *extremes) fields(c *codec) {
	c.int64s(&e.today)
	c.slice(e.bounds[:])
	c.bounded(&e.count, 0, extremeDays)
	for i := range e.count {
		c.float32(&e.days[i][0])
		c.float32(&e.days[i][1])
	}
}

func (p *profile) fields(c *codec) {
	c.floats(&p.mean)
	allocated := p.tables != nil
	if c.bool(&allocated); !allocated {
		return
	}
	if c.reading {
		p.tables = new(tables)
	}
	for cell := range p.tables.all {
		c.float32(&cell.mean)
		cell.packedSpread = uint16(c.word(uint64(cell.packedSpread), 2))
		cell.visits = uint8(c.word(uint64(cell.visits), 1))
		c.direction(&cell.outlier)
	}
}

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
