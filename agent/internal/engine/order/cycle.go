package order

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"

	"homeostat/agent/internal/rule"
)

// maxShown is how many rules of a cycle its message names.
const maxShown = 30

// Cycles has an error for each strongly connected component of rules that can only wait for each other. If there is none, it
// has a warning for each cycle that an Optional wait closes.
func (g *Graph) Cycles() []rule.Problem {
	loose := g.cycles(Optional, rule.Problem{Warning: true,
		Remedy: "no order puts each after the one before it, so what they do may depend on the order; let one of them test another class"})
	if loose == nil {
		return nil
	}
	if tight := g.cycles(Needed, rule.Problem{Remedy: "each waits for the one before it; remove an after=, a define= or a guard"}); tight != nil {
		return tight
	}
	return loose
}

func (g *Graph) cycles(least Strength, p rule.Problem) (problems []rule.Problem) {
	component, told := g.components(least), map[int]bool{0: true}
	for i, r := range g.rules {
		if !told[component[i]] {
			told[component[i]] = true
			p.Place, p.Problem = r.Place, "these rules form a cycle: "+g.describe(g.pathBack(i, least, component))
			problems = append(problems, p)
		}
	}
	return problems
}

// components numbers, from 1, the sets of vertices that reach each other by edges of the least strength
// or more. A vertex on no cycle is absent.
func (g *Graph) components(least Strength) map[int]int {
	directed := simple.NewDirectedGraph()
	for from, edges := range g.out {
		for _, e := range edges {
			if e.strength >= least && len(g.out[e.to]) > 0 {
				directed.SetEdge(simple.Edge{F: simple.Node(from), T: simple.Node(e.to)})
			}
		}
	}
	component := map[int]int{}
	for i, members := range topo.TarjanSCC(directed) {
		if len(members) > 1 {
			for _, vertex := range members {
				component[int(vertex.ID())] = i + 1
			}
		}
	}
	return component
}

// pathBack returns a shortest path from a vertex of a strongly connected component to itself, and always the same one.
func (g *Graph) pathBack(start int, least Strength, component map[int]int) []int {
	cameFrom := map[int]int{}
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		for _, e := range g.out[queue[0]] {
			if _, seen := cameFrom[e.to]; !seen && e.strength >= least && component[e.to] == component[start] {
				cameFrom[e.to], queue = queue[0], append(queue, e.to)
			}
		}
	}
	path := []int{start}
	for at := cameFrom[start]; at != start; at = cameFrom[at] {
		path = append(path, at)
	}
	path = append(path, start)
	slices.Reverse(path)
	return path
}

func (g *Graph) describe(path []int) string {
	var parts []string
	for i, vertex := range path {
		switch {
		case i >= 2*maxShown && i < len(path)-1:
			if i == 2*maxShown {
				parts = append(parts, fmt.Sprintf("%d more", len(path)/2-maxShown))
			}
		case g.isRule(vertex):
			r := g.rules[vertex]
			parts = append(parts, fmt.Sprintf("%.60s (%s:%d)", r.title(), r.Place.File, r.Place.Line))
		case !g.name(vertex).IsID:
			parts = append(parts, "class "+g.name(vertex).Text)
		}
	}
	return strings.Join(parts, " -> ")
}

// BreakCycles drops the waits that lie on cycles, the weakest first, and reports whether there were any.
func (g *Graph) BreakCycles() (dropped bool) {
	for strength := Optional; strength <= Explicit; strength++ {
		component := g.components(Optional)
		if len(component) == 0 {
			break
		}
		for from := len(g.rules); from < len(g.out); from++ {
			g.out[from] = slices.DeleteFunc(g.out[from], func(e edge) bool {
				return e.strength == strength && component[from] != 0 && component[from] == component[e.to]
			})
		}
		dropped = true
	}
	return dropped
}
