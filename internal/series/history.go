package series

import (
	"container/heap"
	"iter"
	"slices"
)

// History is samples of one series.
type History struct {
	Name string
	// Times are Unix milliseconds, strictly rising.
	Times []int64
	// Values are finite. A time with no reading is left out.
	Values []float64
}

// Between returns the samples from first through last, in Unix milliseconds. It copies nothing.
func (h History) Between(first, last int64) History {
	from, _ := slices.BinarySearch(h.Times, first)
	to, found := slices.BinarySearch(h.Times, last)
	if found {
		to++
	}
	return History{h.Name, h.Times[from:to], h.Values[from:to]}
}

// Position is one sample in a list of histories.
type Position struct{ Series, Sample int }

// Rounds yields each moment at which some history has a sample, in order, with the positions of
// those samples in the order of the list. The positions are valid until the next round. The cost is
// linear in the samples, whether or not the series keep time with each other.
func Rounds(list []History) iter.Seq2[int64, []Position] {
	return func(yield func(int64, []Position) bool) {
		var q roundQueue
		for i := range list {
			q.push(list, Position{i, 0})
		}
		for len(q.rounds) > 0 {
			round := q.pop()
			if !yield(round.time, round.positions) {
				return
			}
			for _, p := range round.positions {
				q.push(list, Position{p.Series, p.Sample + 1})
			}
			q.spare = append(q.spare, round)
		}
	}
}

type pendingRound struct {
	time      int64
	positions []Position
}

// roundQueue is a heap of the next sample of each series. Series that keep time share one entry.
type roundQueue struct {
	rounds, spare []*pendingRound
	// latest is the entry that was last added to.
	latest *pendingRound
}

func (q *roundQueue) push(list []History, p Position) {
	times := list[p.Series].Times
	if p.Sample == len(times) {
		return
	}
	if q.latest == nil || q.latest.time != times[p.Sample] {
		if last := len(q.spare) - 1; last >= 0 {
			q.latest, q.spare = q.spare[last], q.spare[:last]
		} else {
			q.latest = new(pendingRound)
		}
		q.latest.time, q.latest.positions = times[p.Sample], q.latest.positions[:0]
		heap.Push(q, q.latest)
	}
	q.latest.positions = append(q.latest.positions, p)
}

// pop joins the entries of the earliest time.
func (q *roundQueue) pop() *pendingRound {
	first, _ := heap.Pop(q).(*pendingRound)
	joined := false
	for len(q.rounds) > 0 && q.rounds[0].time == first.time {
		next, _ := heap.Pop(q).(*pendingRound)
		first.positions, q.spare, joined = append(first.positions, next.positions...), append(q.spare, next), true
	}
	if q.latest = nil; joined {
		slices.SortFunc(first.positions, func(a, b Position) int { return a.Series - b.Series })
	}
	return first
}

func (q *roundQueue) Len() int           { return len(q.rounds) }
func (q *roundQueue) Less(i, j int) bool { return q.rounds[i].time < q.rounds[j].time }
func (q *roundQueue) Swap(i, j int)      { q.rounds[i], q.rounds[j] = q.rounds[j], q.rounds[i] }

func (q *roundQueue) Push(entry any) {
	round, _ := entry.(*pendingRound)
	q.rounds = append(q.rounds, round)
}

func (q *roundQueue) Pop() any {
	last := q.rounds[len(q.rounds)-1]
	q.rounds = q.rounds[:len(q.rounds)-1]
	return last
}
