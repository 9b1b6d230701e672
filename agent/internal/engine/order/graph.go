package order

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"homeostat/agent/internal/rule"
)

// Rule is what the graph knows of a rule.
type Rule struct {
	Place            rule.Place
	Section, Subject string
	// Gives are its id, and the classes that it may set.
	Gives []Name
	Waits []Wait
}

// Name is what one rule gives and another waits for.
type Name struct {
	Text string
	// IsID is false for a class.
	IsID bool
}

// Wait puts a rule after all those that give a name.
type Wait struct {
	Name
	Strength Strength
}

// Strength says how badly a rule needs to wait.
type Strength int

const (
	// Optional is for a class that the rule can run without, or that may come from elsewhere.
	Optional Strength = iota
	// Needed is for a class without which the rule cannot run.
	Needed
	// Explicit is for after=.
	Explicit
)

// Graph is the precedence among rules, which are numbered as they were given. Its vertices are the
// rules and then the names, so that m rules waiting for n take m+n edges.
type Graph struct {
	// parts pair a rule with the service that carries it out.
	parts [][2]int
	rules []Rule
	names []Name
	out   [][]edge
}

type edge struct {
	to       int
	strength Strength
}

// NewGraph takes the rules in their written order. A name that nobody gives holds nobody up.
func NewGraph(rules []Rule) *Graph {
	g := &Graph{rules: rules, out: make([][]edge, len(rules))}
	vertex, givers := map[Name]int{}, map[int]int{}
	for i, r := range rules {
		for _, name := range r.Gives {
			if _, known := vertex[name]; !known {
				vertex[name], g.names, g.out = len(g.out), append(g.names, name), append(g.out, nil)
			}
			if e := (edge{vertex[name], Explicit}); !slices.Contains(g.out[i], e) {
				g.out[i] = append(g.out[i], e)
				givers[e.to]++
			}
		}
	}
	for i, r := range rules {
		for _, wait := range r.Waits {
			from, given := vertex[wait.Name]
			// To test a class and then set it is the usual way to do something once.
			if !given || !wait.IsID && slices.Contains(r.Gives, wait.Name) {
				continue
			}
			if wait.Strength == Needed && givers[from] > 1 {
				wait.Strength = Optional
			}
			g.link(from, edge{i, wait.Strength})
		}
	}
	return g
}

// link merges an edge with the last, if both lead to one rule.
func (g *Graph) link(from int, e edge) {
	if n := len(g.out[from]); n > 0 && g.out[from][n-1].to == e.to {
		g.out[from][n-1].strength = max(g.out[from][n-1].strength, e.strength)
		return
	}
	g.out[from] = append(g.out[from], e)
}

func (g *Graph) isRule(vertex int) bool { return vertex < len(g.rules) }

func (g *Graph) name(vertex int) Name { return g.names[vertex-len(g.rules)] }

// title is a rule's id, or else its subject.
func (r Rule) title() string {
	if i := slices.IndexFunc(r.Gives, func(n Name) bool { return n.IsID }); i >= 0 {
		return r.Gives[i].Text
	}
	return r.Subject
}

// Progress follows a run through a graph. A rule is finished once it has run, or is known never to.
type Progress struct {
	graph *Graph
	// open counts each vertex's edges from what is not finished, and explicit those of them that are Explicit.
	open, explicit []int
}

// Start returns the progress of a run in which no rule is finished.
func (g *Graph) Start() *Progress {
	p := &Progress{graph: g, open: make([]int, len(g.out)), explicit: make([]int, len(g.out))}
	for _, edges := range g.out {
		for _, e := range edges {
			p.count(e, 1)
		}
	}
	return p
}

func (p *Progress) count(e edge, n int) {
	if p.open[e.to] += n; e.strength == Explicit {
		p.explicit[e.to] += n
	}
}

// Free reports whether all that a rule waits for is finished.
func (p *Progress) Free(rule int) bool { return p.open[rule] == 0 }

// Allowed reports whether all that a rule's after= names is finished.
func (p *Progress) Allowed(rule int) bool { return p.explicit[rule] == 0 }

// Finish is called once for a rule. It tells eased each time that another has one wait less.
func (p *Progress) Finish(rule int, eased func(waiter int)) {
	for _, given := range p.graph.out[rule] {
		if p.count(given, -1); p.open[given.to] > 0 {
			continue
		}
		for _, waiter := range p.graph.out[given.to] {
			p.count(waiter, -1)
			eased(waiter.to)
		}
	}
}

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
