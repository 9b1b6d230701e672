package peers

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
)

const (
	firstSlots = 8
	// thinning is the factor by which a full table lowers its chance of taking a newcomer.
	thinning = 0.8
)

type key [16]byte

// slot is empty when its count is 0.
type slot struct {
	key   key
	count uint32
}

// table counts keys exactly until it is full, and from then on is a counting sample (Gibbons and
// Matias, 1998): each event of a key not held is taken with one chance, and a held key is counted
// exactly. So heavy keys are held early and kept, and the light ones are a fair sample of the crowd.
type table struct {
	slots  []slot
	held   int
	chance float64
	// skip is how many events of keys not held pass before the next is taken.
	skip uint64
	// secret keys the hash, so that senders cannot choose addresses that collide.
	secret [3]uint64
	random rand.PCG
	// distinct is nil while the counts are exact.
	distinct *logLog
}

func (t *table) start(seed uint64) {
	t.random.Seed(seed, ^seed)
	t.secret = [3]uint64{t.random.Uint64(), t.random.Uint64(), t.random.Uint64()}
	t.slots, t.chance = make([]slot, firstSlots), 1
}

func (t *table) hash(k *key) uint64 {
	high, low := bits.Mul64(binary.LittleEndian.Uint64(k[:])^t.secret[0], binary.LittleEndian.Uint64(k[8:])^t.secret[1])
	high, low = bits.Mul64(high^t.secret[2], low^t.secret[0])
	return high ^ low
}

// find returns the key's slot, or the empty one where it belongs.
func (t *table) find(k *key, hash uint64) *slot {
	for mask := uint64(len(t.slots) - 1); ; hash++ {
		if s := &t.slots[hash&mask]; s.count == 0 || s.key == *k {
			return s
		}
	}
}

func (t *table) add(k *key, maxSlots int) {
	hash := t.hash(k)
	s := t.find(k, hash)
	if s.count > 0 {
		s.count = max(s.count, s.count+1) // stops short of wrapping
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
	*s = slot{*k, 1}
	for t.held++; t.held > len(t.slots)*3/4; {
		if len(t.slots) < maxSlots {
			t.grow(min(4*len(t.slots), maxSlots))
		} else {
			t.thin()
		}
	}
}

func (t *table) grow(size int) {
	old := t.slots
	t.slots = make([]slot, size)
	for _, s := range old {
		t.place(s)
	}
}

func (t *table) place(s slot) {
	if s.count > 0 {
		*t.find(&s.key, t.hash(&s.key)) = s
	}
}

// thin makes the table what it would be had the chance been lower from the start.
func (t *table) thin() {
	if t.distinct == nil {
		t.distinct = new(logLog)
		for i := range t.slots {
			if t.slots[i].count > 0 {
				t.distinct.add(t.hash(&t.slots[i].key))
			}
		}
	}
	t.chance *= thinning
	t.skip = t.failures()
	// Starting after a gap, each key can move only back, to a slot that has been dealt with.
	gap := 0
	for t.slots[gap].count > 0 {
		gap++
	}
	for i := range t.slots {
		at := &t.slots[(gap+i)%len(t.slots)]
		s := *at
		at.count = 0
		if s.count > 0 && t.uniform() > thinning {
			if s.count -= uint32(min(1+t.failures(), uint64(s.count))); s.count == 0 {
				t.held--
			}
		}
		t.place(s)
	}
}

// uniform is a random number above 0 and up to 1.
func (t *table) uniform() float64 { return float64(t.random.Uint64()>>11+1) / (1 << 53) }

// failures is a random number of tries, each with the table's chance, before one succeeds.
func (t *table) failures() uint64 { return uint64(math.Log(t.uniform()) / math.Log1p(-t.chance)) }
