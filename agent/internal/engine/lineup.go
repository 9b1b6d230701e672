package engine

import (
	"cmp"
	"slices"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

// slot is an item at one step of actionsequence, where it runs if its guard holds. A module's slot has no item.
type slot struct {
	step *policy.Step
	item *policy.Item
}

// schedule returns the slots of a pass as they are written.
func (r *policyRun) schedule() []slot {
	var slots []slot
	for _, step := range r.scope.Sequence() {
		if step.Module != "" {
			slots = append(slots, slot{step: &step})
		}
		for _, item := range r.scope.Items(step.Section) {
			if item.PartOf == "" { // Its service carries it out.
				slots = append(slots, slot{&step, item})
			}
		}
	}
	return slots
}

// arrange puts the slots in the chosen order, and works out which wait for which.
func (r *policyRun) arrange(slots []slot) *queue {
	kind, chosen := cmp.Or(r.Order, r.settings.order), r.Only != nil && r.depth == 0
	if r.depth == 0 {
		r.Report.Order = string(kind)
	}
	q := &queue{run: r, slots: slots, strict: chosen && r.Order != order.Written || kind != order.Written}
	if !chosen && !q.strict && !r.scope.HasAfter() {
		return q
	}
	var rank map[*policy.Item]int
	if chosen {
		rank = r.choose(q)
	}
	items := q.number()
	graph := r.scope.Precedence(items)
	hadCycles := graph.BreakCycles()
	switch {
	case chosen:
	case kind == order.Random:
		rank = ranks(items, graph.Shuffled(r.shuffler()))
	case kind == order.Critical:
		rank = ranks(items, graph.CriticalFirst())
	}
	// A module has no rank, so where there are ranks it goes first.
	slices.SortStableFunc(q.slots, func(a, b slot) int { return rank[a.item] - rank[b.item] })
	q.follow(graph, hadCycles)
	return q
}

// ranks count from 1.
func ranks(items []*policy.Item, sorted []int) map[*policy.Item]int {
	rank := make(map[*policy.Item]int, len(items))
	for position, i := range sorted {
		rank[items[i]] = position + 1
	}
	return rank
}

// choose obeys Options.Only. It drops the other rules, and ranks the rest.
func (r *policyRun) choose(q *queue) map[*policy.Item]int {
	position := make(map[rule.Place]int, len(r.Only))
	for i, place := range slices.Backward(r.Only) {
		position[place] = i + 1
	}
	rank := map[*policy.Item]int{}
	q.slots = slices.DeleteFunc(q.slots, func(s slot) bool {
		if s.item == nil {
			return false
		}
		rank[s.item] = position[s.item.Place]
		return rank[s.item] == 0
	})
	return rank
}
