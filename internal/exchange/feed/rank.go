package feed

import (
	"cmp"
	"math"
	"slices"
)

// Compare orders observables for every view: the causes of the host's anomaly first, and then the strangest.
func (h *Host) Compare(a, b *Observable) int {
	rank := func(o *Observable) int {
		if i := slices.Index(h.Causes, o.Name); i >= 0 {
			return math.MaxInt - i
		}
		return o.Strangeness()
	}
	rankA, rankB := rank(a), rank(b)
	if rankA == 0 && rankB == 0 {
		return cmp.Compare(a.Name, b.Name) // Quiet rows keep their places from one look to the next.
	}
	return cmp.Or(cmp.Compare(rankB, rankA), cmp.Compare(b.Score, a.Score), cmp.Compare(a.Name, b.Name))
}

// Strangeness ranks an observable by its gravest class. It is zero for normal and learning.
func (o Observable) Strangeness() (rank int) {
	if o.Level == Unknown && !o.Dormant() {
		rank = 1
	}
	for _, class := range o.Classes {
		name, _ := ParseClass(class.Name)
		// What applies now goes before the same class merely held.
		if gravity := 2 * (Gravity(name.Kind) + 1); name.Kind == o.Level && gravity > 0 {
			rank = max(rank, gravity+1)
		} else {
			rank = max(rank, gravity)
		}
	}
	return rank
}
