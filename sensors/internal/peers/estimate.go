package peers

import (
	"math"
	"math/bits"
)

// entropy is Shannon's, in percent of ln(min(events, 256)), and at most 100.
//
// It is ln N − Σ c·ln c / N. For any f, a key held with count i stands without bias for
// f(i−1) + (f(i) − f(i−1)) / chance (Cohen, Cormode and Duffield, 2012). The events that came before
// keys were taken are known in sum, so that sum replaces 1/chance, which removes most of the noise.
func (t *table) entropy(events int64) float64 {
	if events < 2 {
		return 0
	}
	f := func(c float64) float64 { return c * math.Log(max(c, 1)) }
	total := float64(events)
	var sum, steps, counted float64
	for _, s := range t.slots {
		if c := float64(s.count); c > 0 {
			sum, steps, counted = sum+f(c), steps+f(c)-f(c-1), counted+c
		}
	}
	sum += (total - counted) * steps / float64(t.held)
	return min(max(100*(math.Log(total)-sum/total)/math.Log(min(total, 256)), 0), 100)
}

func (t *table) keys() int64 {
	if t.distinct == nil {
		return int64(t.held)
	}
	return t.distinct.estimate()
}

const logLogBits = 10

// logLog estimates the number of distinct hashes to about 3% (HyperLogLog; Flajolet and others, 2007).
type logLog [1 << logLogBits]uint8

func (l *logLog) add(hash uint64) {
	register := &l[hash>>(64-logLogBits)]
	*register = max(*register, uint8(bits.LeadingZeros64(hash<<logLogBits|1)+1))
}

func (l *logLog) estimate() int64 {
	const size = 1 << logLogBits
	var sum, empty float64
	for _, rank := range l {
		sum += math.Ldexp(1, -int(rank))
		if rank == 0 {
			empty++
		}
	}
	estimate := 0.7213 / (1 + 1.079/size) * size * size / sum
	if estimate < 2.5*size && empty > 0 {
		estimate = size * math.Log(size/empty)
	}
	return int64(estimate)
}
