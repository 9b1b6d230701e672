package engine

import (
	"context"
	"slices"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/lang/policy"
)

// queue tries the slots in order. One whose rule must wait for another is put aside until that has finished.
type queue struct {
	run   *policyRun
	slots []slot
	// strict makes a rule wait for all that may set the classes it tests. Otherwise only after= holds it.
	strict bool

	// progress is nil if no rule waits for another. numbers gives each item's number in it.
	progress *order.Progress
	numbers  map[*policy.Item]int
	// By number: whether another rule depends on the item's end, its last slot, and its slots that stand aside.
	awaited []bool
	last    []int
	aside   [][]int
	// woken are the slots that stood aside and go next, sorted.
	woken []int
	// unforeseeable is true if the first pass may set a class after all its known setters have run.
	unforeseeable bool
}

// number returns the items, each once.
func (q *queue) number() (items []*policy.Item) {
	q.numbers = map[*policy.Item]int{}
	for _, s := range q.slots {
		if _, known := q.numbers[s.item]; !known && s.item != nil {
			q.numbers[s.item], items = len(items), append(items, s.item)
		}
	}
	return items
}

// follow starts on a graph without cycles, once the slots are in order. hadCycles says that it had cycles.
func (q *queue) follow(graph *order.Graph, hadCycles bool) {
	least := order.Explicit
	if q.strict {
		least = order.Optional
	}
	q.progress, q.awaited, q.unforeseeable = graph.Start(), graph.Awaited(least), hadCycles
	q.last, q.aside = make([]int, len(q.numbers)), make([][]int, len(q.numbers))
	for i, s := range q.slots {
		if s.item != nil {
			q.last[q.numbers[s.item]] = i
		} else if i > 0 && q.slots[i-1].item != nil {
			q.unforeseeable = true
		}
	}
}

// pass offers each slot. Modules run only in the first.
func (q *queue) pass(ctx context.Context, first bool) {
	clear(q.aside)
	for i, s := range q.slots {
		switch {
		case s.item == nil && first:
			q.run.module(ctx, *s.step)
		case s.item == nil:
		case q.progress == nil:
			q.run.tryRun(ctx, s)
		default:
			for q.woken = append(q.woken, i); len(q.woken) > 0; {
				next := q.woken[0]
				q.woken = q.woken[1:]
				q.try(ctx, next, first)
			}
		}
	}
}

func (q *queue) try(ctx context.Context, i int, first bool) {
	r, s := q.run, q.slots[i]
	n := q.numbers[s.item]
	if r.done[s.item] {
		return
	}
	free := q.progress.Free(n)
	mayStart := free || !q.strict && q.progress.Allowed(n)
	if mayStart {
		r.tryRun(ctx, s)
	}
	switch {
	case r.done[s.item]:
	case !mayStart, !free && q.awaited[n]:
		q.aside[n] = append(q.aside[n], i)
		return
	case q.awaited[n] && i == q.last[n] && (!first || !q.unforeseeable):
		// Nothing is left that could make its guard hold. It is ended now, so that it cannot run after those who wait for it.
		r.skip(ctx, s.item)
	default:
		return
	}
	q.progress.Finish(n, q.wake)
}

func (q *queue) wake(n int) {
	for _, i := range q.aside[n] {
		at, _ := slices.BinarySearch(q.woken, i)
		q.woken = slices.Insert(q.woken, at, i)
	}
	q.aside[n] = nil
}
