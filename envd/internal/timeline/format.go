// Package timeline stores what the daemon made of each sample: verdicts and bands, the heaviest processes, and
// changes to the host. The values themselves are in history.
//
// A file is named for its first sample, holds less than a day, and needs no other. It is a header line and then a frame
// for each sample: a length, a body and the body's CRC-32. Frames are only ever appended, so readers need no lock, and
// they stop at the first frame that is not whole. A frame has only the fields of a series that have changed, and a text
// is spelt out once in a file and numbered from then on. Processes come first in a body, and their texts are numbered apart,
// so that they can be read without the rest. coder.frame is the layout of a body.
package timeline

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

const header = "homeostat timeline 1\n"

// Frame is one sample. It and all that it holds are valid until the next is read: each file has one Frame, which is used again.
type Frame struct {
	Time     time.Time
	Interval time.Duration
	Host     feed.Host
	// Marks are all the series of the file so far. Each keeps its place.
	Marks     []Mark
	Processes []series.Process
	// Changes were learned of at this sample, and may have happened long before.
	Changes []Change
}

// Mark is the verdict on one series.
type Mark struct {
	Identity
	// Level is as the feed spells it, or empty while the series does not exist.
	Level, Direction string
	// Score is zero unless Level is dev1 or beyond.
	Score float64
	// Band is exact for a sample that has a Trouble, and otherwise within a quarter of a deviation.
	Band    Band
	Trouble Trouble
	// Classes are nil if they follow from Level and Direction.
	Classes  []feed.Class
	Incident string
}

// Identity is what a view needs of a series.Observable. Harmless is as the settings leave it.
type Identity struct {
	Name, Family, Unit, Sensor, EntropyOf, Description string
	Subject                                            series.Subject
	Harmless                                           series.Directions
}

// Band is what was expected, and one deviation on each side.
type Band struct {
	Known                  bool
	Expected, Below, Above float64
}

// Trouble is set for a sample that has a reason: one at dev2 or beyond, past a limit, or running out.
type Trouble struct {
	Reason string
	Value  float64
	// TimeLeft is in seconds.
	TimeLeft float64
}

// Change is something that happened to the host.
type Change struct {
	Time time.Time `json:"time"`
	// Kind is reboot, start, restart, stop, oom, repair, listener or gap.
	Kind string `json:"kind"`
	// Text is a whole phrase, such as "nginx restarted".
	Text string `json:"text"`
}

// update says which fields of which mark a frame has.
type update struct{ mark, fields int }

const (
	identityField = 1 << iota
	levelField
	scoreField
	bandField
	troubleField
	classesField
)

// A number keeps the leading bytes of its float64: three hold three decimal figures, and five hold eight.
const (
	rough = 3
	fine  = 5
)

// Levels and directions are stored as their places in these lists.
var (
	levels     = []string{"", feed.Unknown, feed.Learning, feed.Normal, feed.Dev1, feed.Dev2, feed.Dev3, feed.Anomalous}
	directions = []string{"", feed.High, feed.Low}
)

// dictionary is the texts that a file has spelt out so far.
type dictionary struct {
	texts []string
	// numbers finds a text's place, when writing.
	numbers map[string]int
}

func (d *dictionary) prepareToWrite() {
	d.numbers = make(map[string]int, len(d.texts))
	for n, text := range d.texts {
		d.numbers[text] = n
	}
}

// coder reads or writes the frames of one file. Each method does either, so the two cannot disagree.
type coder struct {
	reading bool
	// data is what is left to read, or what has been written.
	data    []byte
	damaged bool

	// processesOnly has a reader leave out all that follows them.
	processesOnly bool

	processTexts, texts dictionary
	// sentence is room for the words of one.
	sentence []string
	Frame
	updates []update
	// previous is the time of the frame before, in Unix milliseconds.
	previous int64
}

func (c *coder) prepareToWrite() {
	c.reading, c.data = false, nil
	c.processTexts.prepareToWrite()
	c.texts.prepareToWrite()
}

func (c *coder) frame() {
	c.time(&c.Time, c.previous)
	c.previous = c.Time.UnixMilli()
	list(c, &c.Processes, func(p *series.Process) {
		c.textIn(&c.processTexts, &p.Command, &p.User, &p.Service)
		c.number(&p.Count, &p.PID)
		c.float(rough, &p.CPU, &p.Memory, &p.IO)
	})
	if c.processesOnly {
		return
	}
	interval := c.Interval.Milliseconds()
	c.signed(&interval)
	c.Interval = time.Duration(interval) * time.Millisecond

	h := &c.Host
	c.text(&h.Level, &h.Incident)
	c.float(rough, &h.Score)
	c.expiry(&h.Until)
	c.words(&h.Summary)
	list(c, &h.Causes, func(name *string) { c.text(name) })

	last := 0
	list(c, &c.updates, func(u *update) {
		step := int64(u.mark - last)
		c.signed(&step)
		c.number(&u.fields)
		if last += int(step); c.reading && last == len(c.Marks) {
			c.Marks = append(c.Marks, Mark{})
		}
		if c.damaged = c.damaged || last < 0 || last >= len(c.Marks); !c.damaged {
			c.mark(&c.Marks[last], u.fields)
		}
	})
	list(c, &c.Changes, func(change *Change) {
		c.time(&change.Time, c.previous)
		c.text(&change.Kind)
		c.words(&change.Text)
	})
}

func (c *coder) mark(m *Mark, fields int) {
	if fields&identityField != 0 {
		c.text(&m.Name, &m.Family, &m.Unit, &m.Sensor, &m.EntropyOf, (*string)(&m.Subject.Kind), &m.Subject.Name, &m.Subject.Label)
		c.words(&m.Description)
		c.flag(&m.Harmless.High)
		c.flag(&m.Harmless.Low)
	}
	if fields&levelField != 0 {
		code := slices.Index(directions, m.Direction)*len(levels) + slices.Index(levels, m.Level)
		c.number(&code)
		m.Level, m.Direction = levels[code%len(levels)], directions[code/len(levels)%len(directions)]
	}
	if fields&scoreField != 0 {
		c.float(rough, &m.Score)
	} else if fields&levelField != 0 {
		m.Score = 0
	}
	if fields&bandField != 0 {
		c.flag(&m.Band.Known)
		c.float(fine, &m.Band.Expected)
		c.float(rough, &m.Band.Below, &m.Band.Above)
	}
	if t := &m.Trouble; fields&troubleField != 0 {
		if c.words(&t.Reason); t.Reason == "" {
			*t = Trouble{}
		} else {
			c.float(fine, &t.Value, &t.TimeLeft)
		}
	}
	if fields&classesField != 0 {
		c.text(&m.Incident)
		list(c, &m.Classes, func(class *feed.Class) { c.text(&class.Name); c.expiry(&class.Until) })
		if len(m.Classes) == 0 {
			m.Classes = nil
		}
	}
}

// list is a count and then the items.
func list[T any](c *coder, items *[]T, item func(*T)) {
	count := len(*items)
	if c.number(&count); c.reading {
		c.damaged = c.damaged || count > len(c.data) // Each takes a byte at least.
		count = min(count, len(c.data))
		*items = slices.Grow((*items)[:0], count)[:count]
	}
	for i := 0; i < count && !c.damaged; i++ {
		item(&(*items)[i])
	}
}

// take returns the next bytes, or fewer at damage.
func (c *coder) take(count int) (taken []byte) {
	c.damaged = c.damaged || count > len(c.data)
	count = min(count, len(c.data))
	taken, c.data = c.data[:count], c.data[count:]
	return taken
}

func (c *coder) signed(n *int64) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, *n)
		return
	}
	value, size := binary.Varint(c.data)
	*n, c.data, c.damaged = value, c.data[max(0, size):], c.damaged || size <= 0
}

// number is never negative.
func (c *coder) number(numbers ...*int) {
	for _, n := range numbers {
		if !c.reading {
			c.data = binary.AppendUvarint(c.data, uint64(*n))
			continue
		}
		value, size := binary.Uvarint(c.data)
		*n, c.data, c.damaged = int(value&math.MaxInt32), c.data[max(0, size):], c.damaged || size <= 0
	}
}

func (c *coder) flag(set *bool) {
	n := 0
	if *set {
		n = 1
	}
	c.number(&n)
	*set = n == 1
}

func (c *coder) float(size int, values ...*float64) {
	for _, value := range values {
		var bytes [8]byte
		if c.reading {
			copy(bytes[:], c.take(size))
			*value = math.Float64frombits(binary.BigEndian.Uint64(bytes[:]))
			continue
		}
		const largest = 1e308 // Rounding must not reach infinity, which JSON lacks.
		finite := 0.0
		if !math.IsNaN(*value) {
			finite = max(-largest, min(*value, largest))
		}
		binary.BigEndian.PutUint64(bytes[:], math.Float64bits(finite)+1<<(63-8*size))
		c.data = append(c.data, bytes[:size]...)
	}
}

// time is in milliseconds after another.
func (c *coder) time(t *time.Time, after int64) {
	offset := t.UnixMilli() - after
	if c.signed(&offset); c.reading {
		*t = time.UnixMilli(after + offset)
	}
}

// expiry is a time that may be zero.
func (c *coder) expiry(t *time.Time) {
	set := !t.IsZero()
	if c.flag(&set); set {
		c.time(t, c.previous)
	} else {
		*t = time.Time{}
	}
}

func (c *coder) text(texts ...*string) { c.textIn(&c.texts, texts...) }

// textIn is a text's number in a dictionary. The next unused number is followed by a length and the bytes.
func (c *coder) textIn(d *dictionary, texts ...*string) {
	for _, text := range texts {
		n, known := d.numbers[*text]
		if !known {
			n = len(d.texts)
		}
		switch c.number(&n); {
		case n < len(d.texts):
			*text = d.texts[n]
		case n > len(d.texts):
			c.damaged = true
		default:
			length := len(*text)
			if c.number(&length); c.reading {
				*text = string(c.take(length))
			} else {
				c.data, d.numbers[*text] = append(c.data, *text...), n
			}
			d.texts = append(d.texts, *text)
		}
	}
}

// words is a list of texts. Sentences seldom come again, but their words do.
func (c *coder) words(sentence *string) {
	if c.sentence = c.sentence[:0]; !c.reading && *sentence != "" {
		c.sentence = slices.AppendSeq(c.sentence, strings.SplitSeq(*sentence, " "))
	}
	if list(c, &c.sentence, func(word *string) { c.text(word) }); c.reading {
		*sentence = strings.Join(c.sentence, " ")
	}
}
