package engine

import (
	"math/rand/v2"
	"slices"

	"homeostat/agent/internal/order"
	"homeostat/agent/internal/policy"
	"homeostat/agent/internal/rule"
)

// slot is a chance for an item to run, at a step of actionsequence. A module's slot has no item.
type slot struct {
	step *policy.Step
	item *policy.Item
}

// lineUp returns the slots of a pass, in order.
func (r *policyRun) lineUp() []slot {
	var slots []slot
	for _, step := range r.scope.Sequence() {
		if step.Module != "" {
			slots = append(slots, slot{step: &step})
		}
		for _, item := range r.scope.Items(step.Section) {
			slots = append(slots, slot{&step, item})
		}
	}
	if r.Order == order.Random {
		rand.New(rand.NewPCG(r.Seed, 0)).Shuffle(len(slots), func(i, j int) { slots[i], slots[j] = slots[j], slots[i] })
	}
	return r.choose(slots)
}

// choose obeys Options.Only. The rules left out count as done, so that nothing waits for or reports them.
func (r *policyRun) choose(slots []slot) []slot {
	if r.Only == nil || r.depth > 0 {
		return slots
	}
	rank := make(map[rule.Place]int, len(r.Only))
	for i, place := range slices.Backward(r.Only) {
		rank[place] = i + 1
	}
	rankOf := func(s slot) int {
		if s.item == nil {
			return 0
		}
		return rank[s.item.Place]
	}
	for _, s := range slots {
		if s.item != nil && rankOf(s) == 0 {
			r.done[s.item] = true
		}
	}
	slices.SortStableFunc(slots, func(a, b slot) int { return rankOf(a) - rankOf(b) })
	return slots
}
