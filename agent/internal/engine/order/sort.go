package order

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Shuffled returns the rules of a graph without cycles, each drawn with equal chance from those that
// wait for nothing more.
func (g *Graph) Shuffled(random *rand.Rand) []int { return g.sorted(random.IntN) }

// sorted is a topological sort. pick chooses one of n free rules.
func (g *Graph) sorted(pick func(n int) int) []int {
	progress := g.Start()
	var free, sorted []int
	for i := range g.rules {
		if progress.Free(i) {
			free = append(free, i)
		}
	}
	for len(free) > 0 {
		i, last := pick(len(free)), len(free)-1
		next := free[i]
		free[i], free = free[last], free[:last]
		sorted = append(sorted, next)
		progress.Finish(next, func(waiter int) {
			if progress.Free(waiter) {
				free = append(free, waiter)
			}
		})
	}
	return sorted
}

// reversed returns the rules, each before all those that it waits for.
func (g *Graph) reversed() []int {
	rules := g.sorted(func(int) int { return 0 })
	slices.Reverse(rules)
	return rules
}

// CriticalFirst returns the rules of a graph without cycles in the order of CP/MISF: by the longest chain
// of rules that waits for each, then by how many wait for it directly, and then as written.
func (g *Graph) CriticalFirst() []int {
	rules := g.reversed()
	level, followers := make([]int, len(g.rules)), make([]int, len(g.rules))
	countedFor := make([]int, len(g.rules))
	for _, i := range rules {
		for _, given := range g.out[i] {
			for _, waiter := range g.out[given.to] {
				level[i] = max(level[i], level[waiter.to]+1)
				if countedFor[waiter.to] != i+1 {
					countedFor[waiter.to] = i + 1
					followers[i]++
				}
			}
		}
	}
	// A rule's level is above that of all who wait for it, so this order keeps precedence.
	slices.SortFunc(rules, func(a, b int) int { return cmp.Or(level[b]-level[a], followers[b]-followers[a], a-b) })
	return rules
}

// Awaited marks the rules of a graph without cycles that hold up another, directly or not, by a wait of
// the least strength or more.
func (g *Graph) Awaited(least Strength) []bool {
	awaited, known := make([]bool, len(g.out)), make([]bool, len(g.out))
	for _, i := range g.reversed() {
		for _, given := range g.out[i] {
			if name := given.to; !known[name] {
				known[name] = true
				awaited[name] = slices.ContainsFunc(g.out[name], func(e edge) bool { return e.strength >= least || awaited[e.to] })
			}
			awaited[i] = awaited[i] || awaited[given.to]
		}
	}
	return awaited[:len(g.rules)]
}
