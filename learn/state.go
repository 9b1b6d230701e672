package learn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
)

// Each saved form is a version byte, its fields, and a CRC-32 of both. The version changes with
// the fields, and with any change to what they mean. Data of another version is refused, and its
// owner learns the history again.
const (
	modelVersion    = 2
	hostVersion     = 1
	scheduleVersion = 1
)

func save(b []byte, version byte, fields func(*codec)) []byte {
	c := codec{data: append(b, version)}
	fields(&c)
	return binary.LittleEndian.AppendUint32(c.data, crc32.ChecksumIEEE(c.data[len(b):]))
}

func load(data []byte, version byte, fields func(*codec)) error {
	end := len(data) - crc32.Size
	if end < 1 {
		return errDamaged
	}
	if data[0] != version {
		return fmt.Errorf("the learner's state has version %d, and this learner reads version %d", data[0], version)
	}
	if crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return errDamaged
	}
	c := codec{data: data[1:end], reading: true}
	fields(&c)
	c.require(len(c.data) == 0)
	return c.err
}

// AppendBinary appends the model's state, without its settings. It never fails.
func (m *Model) AppendBinary(b []byte) ([]byte, error) { return save(b, modelVersion, m.fields), nil }

// MarshalBinary gives the model's state, without its settings. It never fails.
func (m *Model) MarshalBinary() ([]byte, error) { return m.AppendBinary(nil) }

// Restore reads what MarshalBinary wrote. The model then goes on exactly as the original would have.
func Restore(data []byte, s Settings) (*Model, error) {
	m := New(s)
	if err := load(data, modelVersion, m.fields); err != nil {
		return nil, err
	}
	return m, nil
}

// Schedule gives what the model knows of monthly jobs and long cycles, in at most 345 bytes, or nil
// if it knows nothing. That can be older than the history from which a model is rebuilt, so it has
// a form of its own, which outlasts changes to the model's.
func (m *Model) Schedule() []byte {
	var jobs schedule // An excursion that came only once is left to history, where it can be forgotten.
	for _, e := range m.schedule.episodes[:m.schedule.count] {
		if e.isJob() {
			jobs.add(e)
		}
	}
	if jobs.count == 0 {
		return nil
	}
	return save(nil, scheduleVersion, jobs.fields)
}

// SetSchedule gives a new model what Schedule gave, before it learns the history again.
// On an error, or with no data, the model is left as it was.
func (m *Model) SetSchedule(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	var q schedule
	if err := load(data, scheduleVersion, q.fields); err != nil {
		return err
	}
	m.schedule = q
	return nil
}

// AppendBinary appends the host's state, without its settings. It never fails.
func (h *Host) AppendBinary(b []byte) ([]byte, error) { return save(b, hostVersion, h.fields), nil }

// MarshalBinary gives the host's state, without its settings. It never fails.
func (h *Host) MarshalBinary() ([]byte, error) { return h.AppendBinary(nil) }

// RestoreHost reads what MarshalBinary wrote. From its next round on, the host goes on exactly as
// the original would have.
func RestoreHost(data []byte, s HostSettings) (*Host, error) {
	h := NewHost(s)
	if err := load(data, hostVersion, h.fields); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *Host) fields(c *codec) {
	h.pace.fields(c)
	h.blocks.fields(c)
	for view := range h.peaks {
		h.peaks[view].fields(c)
	}
	c.floats(&h.pending, &h.lean)
	c.slice(h.moved[:])
	c.int64s(&h.lastNews)

	names := slices.Sorted(maps.Keys(h.members))
	count := len(names)
	c.bounded(&count, 0, math.MaxInt32)
	for i := 0; i < count && c.err == nil; i++ {
		m := new(member)
		if !c.reading {
			m = h.members[names[i]]
		}
		m.fields(c)
		h.members[m.name] = m
	}
}

func (m *member) fields(c *codec) {
	c.string(&m.name)
	m.blocks.fields(c)
	for view := range m.peaks {
		m.peaks[view].fields(c)
	}
	c.floats(&m.age, &m.fast, &m.base, &m.unrest, &m.slow, &m.lean, &m.single[0], &m.single[1])
	for kind := range m.company {
		c.floats(&m.company[kind].variance, &m.company[kind].covariance)
	}
	c.floats(&m.strangeness, &m.told.strangeness)
	c.int64s(&m.anomalous, &m.strange, &m.failures, &m.onset, &m.told.from, &m.told.until)
	c.direction(&m.direction)
	c.bool(&m.sudden)
}

func (p *pace) fields(c *codec) {
	c.int64s(&p.samples, &p.last)
	c.floats(&p.age, &p.cadence, &p.finer, &p.finerAge)
	c.bounded(&p.quick, 0, finerRun)
	c.require(p.samples >= 0 && p.age >= 0 && 0 <= p.cadence && p.cadence <= hour)
}

func (m *Model) fields(c *codec) {
	m.pace.fields(c)
	c.floats((*float64)(&m.resolution))
	c.require(0 < m.resolution && m.resolution <= 1)

	c.bounded(&m.outlook.slot, noSlot, slotsPerWeek-1)
	c.floats(&m.outlook.mean, &m.outlook.lowest, &m.outlook.highest, &m.outlook.uncertainty)
	c.floats(&m.outlook.nearSpread, &m.outlook.visits, &m.outlook.jobSpread, &m.outlook.shrunk)
	c.bool(&m.outlook.known)
	c.bool(&m.outlook.borrowed)

	c.floats(&m.level.shift, &m.level.slope, &m.level.latest, &m.level.minSpread, &m.spread)
	c.floats(&m.smoothed.slow, &m.smoothed.centre, &m.smoothed.lasting, &m.smoothed.roughness)
	c.slice(m.deviation.factors[:])
	c.slice(m.distribution[:])

	c.slice(m.recent.values[:])
	c.slice(m.recent.forecasts[:])
	c.bounded(&m.recent.next, 0, recentSamples-1)
	c.floats(&m.recent.local, &m.recent.usual, &m.recent.away)

	c.floats(&m.outlook.dueMean, &m.outlook.quietSpread)
	c.bool(&m.alerts.seen)
	c.int64s(&m.alerts.last)
	c.floats(&m.freeze.length, &m.freeze.seconds, &m.freeze.longest[0], &m.freeze.longest[1], &m.attendance.missRate)
	c.slice(m.attendance.highest[:])
	c.bounded(&m.attendance.slots, 0, len(m.attendance.highest))
	c.floats(&m.valueRange.lowest, &m.valueRange.highest, &m.valueRange.still)
	m.valueRange.blocks.fields(c)
	m.valueRange.peaks.fields(c)

	if m.pace.samples >= WarmUp || c.err != nil {
		m.first = nil
	} else {
		for i := range m.pace.samples {
			c.int64s(&m.first.times[i])
			c.floats(&m.first.values[i])
		}
	}
	m.excursion.fields(c)
	m.former.fields(c)
	m.schedule.fields(c)
	m.visits.fields(c)
	m.tails.fields(c)
	m.records.fields(c)
	m.extremes.fields(c)
	m.profile.fields(c)
}

func (e *excursion) fields(c *codec) {
	if c.direction(&e.direction); e.direction == 0 {
		return
	}
	c.bool(&e.rare)
	c.bool(&e.gross)
	c.bool(&e.accepted)
	f := &e.fit
	c.floats(&e.seconds, &e.shift, &e.gain)
	c.floats(&f.samples, &f.x, &f.y, &f.xx, &f.xy, &f.noise, &f.recentX, &f.recentY, &f.spread)
	e.episode.fields(c)
}

func (f *former) fields(c *codec) {
	c.direction(&f.direction)
	c.floats(&f.shift, &f.gain, &f.until)
	c.bounded(&f.samples, 0, returnSamples)
}

func (q *schedule) fields(c *codec) {
	c.bounded(&q.count, 0, keptEpisodes)
	for i := range q.count {
		q.episodes[i].fields(c)
	}
}

func (e *episode) fields(c *codec) {
	c.int64s(&e.start)
	c.float32(&e.seconds)
	c.float32(&e.peak)
	e.period, e.rules = int32(c.word(uint64(e.period), 4)), monthRules(c.word(uint64(e.rules), 1))
	c.require(0 <= e.period && e.period <= maxCycle+day)
}

func (b *blocks) fields(c *codec) { c.floats(&b.samples, &b.inBlock, &b.seconds) }

func (p *peaks) fields(c *codec) {
	c.floats(&p.current, &p.usual)
	c.bounded(&p.count, 0, keptBlocks)
	for i := range p.count {
		c.float32(&p.past[i])
	}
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
	c.floats(&r.stageSamples, &r.stageSeconds)
	c.bounded(&r.calmStages, 0, settledStages)
	r.roughness.fields(c)
	for side := range 2 {
		for _, record := range []*record{&r.value[side], &r.slow[side], &r.departure[side]} {
			record.fields(c)
		}
	}
}

func (r *record) fields(c *codec) { c.floats(&r.best, &r.pending, &r.twice, &r.earlier, &r.last) }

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
	for kind := range p.tables.days {
		for i := range p.tables.days[kind] {
			cell := &p.tables.days[kind][i]
			c.float32(&cell.mean)
			cell.packedSpread = uint16(c.word(uint64(cell.packedSpread), 2))
			cell.visits = uint8(c.word(uint64(cell.visits), 1))
			c.direction(&cell.outlier)
		}
	}
	for i, cell := range &p.tables.week {
		p.tables.week[i] = weekCell(c.word(uint64(cell), 4))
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

func (c *codec) string(s *string) {
	size := len(*s)
	if !c.reading {
		c.bounded(&size, 0, size)
		c.data = append(c.data, *s...)
		return
	}
	c.bounded(&size, 0, math.MaxInt32)
	c.require(size <= len(c.data))
	size = min(size, len(c.data))
	*s, c.data = string(c.data[:size]), c.data[size:]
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
