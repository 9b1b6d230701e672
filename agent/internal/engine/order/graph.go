package order

import (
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
