package store

import (
	"slices"
	"sort"

	"homeostat/internal/series"
)

// pieceSamples is about the most that the daemon holds in memory for an import.
const pieceSamples = 100_000

// Stretch is a closed range of Unix milliseconds.
type Stretch struct{ First, Last int64 }

// Room is what an import needs to know of the history that it joins. Times are in milliseconds.
type Room struct {
	// Held are the stretches that blocks cover, oldest first.
	Held []Stretch
	// Before is the present.
	Before    int64
	Retention int64
}

// Plan cuts series into pieces, newest first, of which each becomes a block. A piece lies within
// one held stretch or outside all, so overlaps never chain. Samples in no piece are in the
// future, or are the oldest of more than the retention has room for.
func (r Room) Plan(series []series.History) []Stretch {
	each := make([][]int64, len(series))
	for i, s := range series {
		each[i] = s.Times
	}
	times := slices.Concat(each...) // In one allocation: there may be ten million.
	slices.Sort(times)
	times = times[:sort.Search(len(times), func(i int) bool { return times[i] >= r.Before })]

	var pieces []Stretch
	spare, newer, count, lastPlace := r.spare(), always.last, 0, -1
	for _, t := range slices.Backward(times) {
		if t == newer {
			count++
			continue
		}
		// An odd place is a held stretch, and an even one the gap before it.
		i := sort.Search(len(r.Held), func(i int) bool { return r.Held[i].Last >= t })
		place := 2 * i
		if i < len(r.Held) && r.Held[i].First <= t {
			place++
		} else if spare -= r.cost(t, i, newer); spare < 0 {
			continue
		}
		if place != lastPlace || newer-t > blockGap || count >= pieceSamples || pieces[len(pieces)-1].Last-t >= blockSpan {
			pieces, count = append(pieces, Stretch{t, t}), 0
		}
		pieces[len(pieces)-1].First, newer, lastPlace = t, t, place
		count++
	}
	return pieces
}

// spare is the retention not yet used. A gap counts for blockGap at most, which makes the sum the
// same however history is cut into blocks, and so a repeated import finds no new room.
func (r Room) spare() int64 {
	spare := r.Retention
	for i, held := range r.Held {
		if spare -= held.Last - held.First; i > 0 {
			spare -= min(held.First-r.Held[i-1].Last, blockGap)
		}
	}
	return spare
}

// cost is how much retention a sample takes, in the gap before Held[i]. newer was accepted last.
func (r Room) cost(t int64, i int, newer int64) int64 {
	older := always.first
	if i > 0 {
		older = r.Held[i-1].Last
	}
	if i < len(r.Held) {
		newer = min(newer, r.Held[i].First)
	}
	gap := func(from, to int64) int64 {
		if from == always.first || to == always.last {
			return 0
		}
		return min(to-from, blockGap)
	}
	return gap(older, t) + gap(t, newer) - gap(older, newer)
}
