package peers

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"testing"

	"homeostat/internal/series"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func address(number uint32) *[16]byte {
	a := [16]byte{0x20, 0x01, 0x0d, 0xb8}
	binary.BigEndian.PutUint32(a[12:], number)
	return &a
}

func sourcesOf(counts ...int) *series.Sources {
	var tally Tally
	for number, count := range counts {
		for range count {
			tally.Add(address(uint32(number)), uint16(number))
		}
	}
	return tally.Sources(1)
}

func TestEntropyOfFewSourcesIsExact(t *testing.T) {
	require.InDelta(t, 12.7, sourcesOf(47, 1, 1, 2, 2).Entropy, 0.05)
	require.InDelta(t, 25.9, sourcesOf(24, 24, 6, 1).Entropy, 0.05)
	require.InDelta(t, 0, sourcesOf(500).Entropy, 1e-9)
	require.InDelta(t, 100, sourcesOf(1, 1, 1, 1, 1, 1, 1, 1, 1, 1).Entropy, 1e-9)
	require.Zero(t, sourcesOf(1).Entropy)
}

func TestHeaviestComeFirst(t *testing.T) {
	got := sourcesOf(30, 1, 20, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	require.EqualValues(t, 12, got.Distinct)
	require.Len(t, got.Addresses, named)
	require.Equal(t, []series.AddressCount{{Key: netip.MustParseAddr("2001:db8::"), Count: 30}, {Key: netip.MustParseAddr("2001:db8::2"), Count: 20}}, got.Addresses[:2])
	require.Equal(t, []series.PortCount{{Key: 2, Count: 20}, {Key: 11, Count: 10}}, got.Ports[:2], "port 0 is none")
}

func TestIdleTallyHoldsNothing(t *testing.T) {
	var tally Tally
	require.Nil(t, tally.Sources(1))
	require.Nil(t, tally.tables)
}

// mix returns a source of address numbers below crowd. Number 0 has at least the share heavy.
func mix(t *rapid.T, random *rand.Rand, crowd uint32) (next func() uint32, heavy float64) {
	switch rapid.SampledFrom([]string{"uniform", "zipf", "heavy and crowd"}).Draw(t, "mix") {
	case "uniform":
		size := rapid.Uint32Range(1, crowd).Draw(t, "size")
		return func() uint32 { return random.Uint32N(size) }, 0
	case "zipf":
		zipf := rand.NewZipf(random, rapid.Float64Range(1.05, 2).Draw(t, "exponent"), 1, uint64(crowd-1))
		return func() uint32 { return uint32(zipf.Uint64()) }, 0.05
	}
	heavy = float64(rapid.IntRange(5, 99).Draw(t, "percent")) / 100
	return func() uint32 {
		if random.Float64() < heavy {
			return 0
		}
		return random.Uint32N(crowd)
	}, heavy
}

// compare feeds a tally and exact counts alike, and checks what is promised of the tally.
func compare(t require.TestingT, seed uint64, events int, counts []int32, next func() uint32) *series.Sources {
	tally := Tally{tables: newTables(seed)}
	for range events {
		number := next()
		counts[number]++
		tally.Add(address(number), 0)
	}
	var entropy, distinct float64
	for _, count := range counts {
		if count > 0 {
			p := float64(count) / float64(events)
			entropy, distinct = entropy-p*math.Log(p), distinct+1
		}
	}
	got := tally.Sources(1)
	require.InDelta(t, min(100, 100*entropy/math.Log(256)), got.Entropy, 3)
	require.InEpsilon(t, distinct, got.Distinct, 0.2)
	for _, top := range got.Addresses {
		exact := int64(counts[binary.BigEndian.Uint32(top.Key.AsSlice()[12:])])
		require.LessOrEqual(t, top.Count, exact, "nobody is blamed for more than they sent")
		require.InDelta(t, exact, top.Count, 0.02*float64(events))
	}
	return got
}

func TestEstimatesStayCloseForAnyMix(t *testing.T) {
	const crowd, events = 1 << 15, 15000
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		next, heavy := mix(t, rand.New(rand.NewPCG(seed, 1)), crowd)
		if got := compare(t, seed, events, make([]int32, crowd), next); heavy > 0 {
			require.Equal(t, netip.AddrFrom16(*address(0)), got.Addresses[0].Key)
		}
	})
}

func TestHeavySenderIsNamedAmongAMillion(t *testing.T) {
	const million = 1_000_000
	// The heavy sender comes last, when the table has long been full.
	var sent uint32
	got := compare(t, 1, 3*million, make([]int32, million+1), func() uint32 { sent++; return min(sent, million) })
	require.Equal(t, netip.AddrFrom16(*address(million)), got.Addresses[0].Key)
	require.Less(t, got.Entropy, 100.0)

	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.2, 1, 4*million)
	compare(t, 2, million, make([]int32, 4*million+1), func() uint32 { return uint32(zipf.Uint64()) })
}

func TestMemoryIsFixed(t *testing.T) {
	const builtinPacketObservables = 90
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var tally Tally
	for number := range uint32(1_000_000) {
		tally.Add(address(number), uint16(number))
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	require.Less(t, int64(after.HeapAlloc-before.HeapAlloc), int64(5<<20/builtinPacketObservables))
	require.InEpsilon(t, 1e6, tally.Sources(1).Distinct, 0.2)
}

// BenchmarkAdd spreads events at random over six tallies, as a mix of packets does.
func BenchmarkAdd(b *testing.B) {
	for _, crowd := range []uint32{1, 1000, 3840, 1_000_000} {
		b.Run(fmt.Sprint(crowd, " addresses"), func(b *testing.B) {
			var tallies [6]Tally
			random, a := rand.NewPCG(1, 2), [16]byte{}
			for b.Loop() {
				r := random.Uint64()
				binary.BigEndian.PutUint64(a[8:], r>>32*uint64(crowd)>>32)
				tallies[uint16(r)%6].Add(&a, 80)
			}
		})
	}
}

func TestEveryHeldKeyIsFoundAfterThinning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var tab table
		tab.start(rapid.Uint64().Draw(t, "seed"), 32)
		for range 2000 {
			tab.put(key{low: tab.random.Uint64() % 500})
		}
		held := 0
		for i, s := range tab.slots {
			k := keyOf(&s.bytes)
			if at, found := tab.find(k, tab.hash(k)); s.count > 0 {
				require.True(t, found && at == i)
				held++
			}
		}
		require.Equal(t, tab.held, held)
	})
}
