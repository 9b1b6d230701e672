// Package peers sums up, in fixed memory, whom a stream of events came from or went to.
package peers

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"

	"homeostat/internal/series"
)

const (
	// named is how many addresses and ports are given by name.
	named = 10
	// With these, a tally takes 49 KiB at most, and is exact up to 1,536 addresses and 96 ports.
	addressSlots, portSlots = 2048, 128
)

// Tally takes events one by one. The zero value is ready, and holds no memory.
type Tally struct {
	events int64
	tables *tables
}

type tables struct{ addresses, ports table }

func newTables(seed uint64) *tables {
	t := new(tables)
	t.addresses.start(seed, addressSlots)
	t.ports.start(seed+1, portSlots)
	return t
}

// Add takes one event. An IPv4 address is in its IPv6 form, and port 0 means none.
func (t *Tally) Add(address *[16]byte, port uint16) {
	if t.tables == nil {
		t.tables = newTables(rand.Uint64())
	}
	t.events++
	t.tables.addresses.put(keyOf(address))
	if port != 0 {
		t.tables.ports.put(key{low: uint64(port)})
	}
}

// Events is the number of events so far.
func (t *Tally) Events() int64 { return t.events }

// Sources sums up the events, or is nil if there were none. Where they were a sample of
// the real ones, scale is how many each stands for.
func (t *Tally) Sources(scale float64) *series.Sources {
	if t.events == 0 {
		return nil
	}
	t.tables.addresses.flush()
	t.tables.ports.flush()
	scaled := func(count int64) int64 { return int64(math.Round(float64(count) * scale)) }
	addresses := &t.tables.addresses
	sources := &series.Sources{Events: scaled(t.events), Entropy: addresses.entropy(t.events), Distinct: addresses.keys()}
	for _, s := range addresses.heaviest() {
		sources.Addresses = append(sources.Addresses, series.AddressCount{Key: netip.AddrFrom16(s.bytes).Unmap(), Count: scaled(int64(s.count))})
	}
	for _, s := range t.tables.ports.heaviest() {
		sources.Ports = append(sources.Ports, series.PortCount{Key: uint16(keyOf(&s.bytes).low), Count: scaled(int64(s.count))})
	}
	return sources
}

func (t *table) heaviest() []slot {
	top := make([]slot, 0, named+1)
	for _, s := range t.slots {
		if s.count == 0 || len(top) == named && s.count < top[named-1].count {
			continue
		}
		at, _ := slices.BinarySearchFunc(top, s, func(a, b slot) int {
			return cmp.Or(cmp.Compare(b.count, a.count), bytes.Compare(a.bytes[:], b.bytes[:]))
		})
		top = slices.Insert(top, at, s)
		top = top[:min(len(top), named)]
	}
	return top
}
