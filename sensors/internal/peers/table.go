package peers

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
)

const (
	// groupSize slots have their tags in one word, so that they are searched at once.
	groupSize = 8
	lowBits   = 0x0101010101010101
	highBits  = 0x8080808080808080
	batchSize = 32
	// thinning is the factor by which a full table lowers its chance of taking a newcomer.
	thinning = 0.6
)

// key is an address or a port. As two words, it is passed and compared in registers.
type key struct{ high, low uint64 }

// slot is empty when its count is 0. It holds its key as bytes, which need no padding.
type slot struct {
	bytes [16]byte
	count uint32
}

// increase stops short of wrapping.
func (s *slot) increase() { s.count = max(s.count, s.count+1) }

func keyOf(b *[16]byte) key {
	return key{binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:])}
}

// table counts keys exactly until it is full, and from then on is a counting sample (Gibbons and
// Matias, 1998): each event of a key not held is taken with one chance, and a held key is counted
// exactly. So heavy keys are held early and kept, and the light ones are a fair sample of the crowd.
type table struct {
	slots []slot
	// tags has a byte for each slot: 0 if it is empty, or else the high bit and seven of its key's hash.
	tags           []byte
	held, maxSlots int
	// perLog is 1 / log(1 - chance).
	chance, perLog float64
	// skip is how many events of keys not held pass before the next is taken.
	skip uint64
	// secret keys the hash, so that senders cannot choose addresses that collide.
	secret [3]uint64
	random rand.PCG
	// distinct is nil while the counts are exact.
	distinct *logLog
	// recent is the slot to try first, since a flood seldom varies both its address and its port.
	recent int
	// batch holds the events that are yet to be counted.
	batch   [batchSize]key
	batched int
	// fetched means nothing. It keeps the compiler from leaving out the reads that fetch slots early.
	fetched uint32
}

func (t *table) start(seed uint64, maxSlots int) {
	t.random.Seed(seed, ^seed)
	t.secret = [3]uint64{t.random.Uint64(), t.random.Uint64(), t.random.Uint64()}
	t.chance, t.maxSlots = 1, maxSlots
	t.grow(groupSize)
}

func (t *table) hash(k key) uint64 {
	high, low := bits.Mul64(k.high^t.secret[0], k.low^t.secret[1])
	high, low = bits.Mul64(high^t.secret[2], low^t.secret[0])
	return high ^ low
}

func tagOf(hash uint64) byte { return byte(hash>>32) | 0x80 }

// alikeIn sets the high bit of each of a group's tags that may be the hash's.
func alikeIn(tags, hash uint64) uint64 {
	differing := tags ^ lowBits*uint64(tagOf(hash))
	return (differing - lowBits) &^ differing & highBits
}

// find returns the number of the key's slot, or else of the empty one where it belongs. Thanks to
// the tags, a key that is not held, as most are in a flood, seldom costs a look at any slot.
func (t *table) find(k key, hash uint64) (at int, held bool) {
	for first := int(hash) * groupSize; ; first += groupSize {
		first &= len(t.tags) - 1
		tags := binary.LittleEndian.Uint64(t.tags[first:])
		for alike := alikeIn(tags, hash); alike != 0; alike &= alike - 1 {
			if at := first + bits.TrailingZeros64(alike)/8; keyOf(&t.slots[at].bytes) == k {
				return at, true
			}
		}
		if empty := ^tags & highBits; empty != 0 {
			return first + bits.TrailingZeros64(empty)/8, false
		}
	}
}

// put takes an event, which is counted by the next flush at the latest.
func (t *table) put(k key) {
	if s := &t.slots[t.recent]; keyOf(&s.bytes) == k && s.count > 0 {
		s.increase()
		return
	}
	t.batch[t.batched] = k
	if t.batched++; t.batched == batchSize {
		t.flush()
	}
}

// flush counts the batch. A stream of packets pushes slots out of the processor's cache, so each
// key's likely slot is read first, in a loop without branches whose waits for memory overlap.
func (t *table) flush() {
	var hashes [batchSize]uint64
	for i, k := range t.batch[:t.batched] {
		hashes[i] = t.hash(k)
		first := int(hashes[i]) * groupSize & (len(t.tags) - 1)
		alike := alikeIn(binary.LittleEndian.Uint64(t.tags[first:]), hashes[i])
		t.fetched += t.slots[first+bits.TrailingZeros64(alike)/8&(groupSize-1)].count
	}
	for i, k := range t.batch[:t.batched] {
		t.add(k, hashes[i])
	}
	t.batched = 0
}

func (t *table) add(k key, hash uint64) {
	at, held := t.find(k, hash)
	s := &t.slots[at]
	if held {
		s.increase()
		t.recent = at
		return
	}
	if t.distinct != nil {
		t.distinct.add(hash)
		if t.skip > 0 {
			t.skip--
			return
		}
		t.skip = t.failures()
	}
	binary.BigEndian.PutUint64(s.bytes[:], k.high)
	binary.BigEndian.PutUint64(s.bytes[8:], k.low)
	s.count, t.tags[at] = 1, tagOf(hash)
	for t.held++; t.held > len(t.slots)*3/4; {
		if len(t.slots) < t.maxSlots {
			t.grow(min(4*len(t.slots), t.maxSlots))
		} else {
			t.thin()
		}
	}
}

func (t *table) grow(size int) {
	old := t.slots
	t.slots, t.tags = make([]slot, size), make([]byte, size)
	for i := range old {
		t.place(&old[i])
	}
}

func (t *table) place(s *slot) {
	if s.count > 0 {
		k := keyOf(&s.bytes)
		hash := t.hash(k)
		at, _ := t.find(k, hash)
		t.slots[at], t.tags[at] = *s, tagOf(hash)
	}
}

// thin makes the table what it would be had the chance been lower from the start.
func (t *table) thin() {
	if t.distinct == nil {
		t.distinct = new(logLog)
		for i := range t.slots {
			if t.slots[i].count > 0 {
				t.distinct.add(t.hash(keyOf(&t.slots[i].bytes)))
			}
		}
	}
	t.chance *= thinning
	t.perLog = 1 / math.Log1p(-t.chance)
	t.skip = t.failures()
	// Starting after a group with a gap, each key can move only back, to a slot that has been dealt with.
	start := (bytes.IndexByte(t.tags, 0)/groupSize + 1) * groupSize
	for i := range t.slots {
		at := (start + i) & (len(t.slots) - 1)
		s := t.slots[at]
		t.slots[at].count, t.tags[at] = 0, 0
		if s.count > 0 && t.uniform() > thinning {
			if s.count -= uint32(min(1+t.failures(), uint64(s.count))); s.count == 0 {
				t.held--
			}
		}
		t.place(&s)
	}
}

// uniform is a random number above 0 and up to 1.
func (t *table) uniform() float64 { return float64(t.random.Uint64()>>11+1) / (1 << 53) }

// failures is a random number of tries, each with the table's chance, before one succeeds.
func (t *table) failures() uint64 { return uint64(math.Log(t.uniform()) * t.perLog) }
