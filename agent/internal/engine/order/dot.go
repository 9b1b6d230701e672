package order

import (
	"fmt"
	"strings"

	"homeostat/internal/text/plaintext"
)

// Include has DOT show that one rule is carried out by another, as a part. It adds no precedence.
func (g *Graph) Include(whole, part int) { g.parts = append(g.parts, [2]int{part, whole}) }

// DOT draws the graph for Graphviz. An arrow leads to the rule that waits: solid for after=, dashed
// for a class, and red on a cycle.
func (g *Graph) DOT() string {
	var b strings.Builder
	b.WriteString("digraph precedence {\n  rankdir=LR;\n  node [shape=box];\n")
	givers := make([][]int, len(g.out))
	for i, r := range g.rules {
		lines := []string{fmt.Sprintf("%s: %.60s", r.Section, r.Subject), fmt.Sprintf("%s:%d", r.Place.File, r.Place.Line)}
		for _, given := range g.out[i] {
			if givers[given.to] = append(givers[given.to], i); g.name(given.to).IsID {
				lines = append([]string{g.name(given.to).Text}, lines...)
			}
		}
		fmt.Fprintf(&b, "  n%d [label=%s];\n", i, quote(lines...))
	}
	component := g.components(Optional)
	arrow := func(from, to int, name Name) {
		var style []string
		if !name.IsID {
			style = append(style, "style=dashed", "label="+quote(name.Text))
		}
		if component[from] != 0 && component[from] == component[to] {
			style = append(style, "color=red")
		}
		if fmt.Fprintf(&b, "  n%d -> n%d", from, to); style != nil {
			fmt.Fprintf(&b, " [%s]", strings.Join(style, ", "))
		}
		b.WriteString(";\n")
	}
	for i, name := range g.names {
		vertex := len(g.rules) + i
		from := givers[vertex]
		if len(from) > 1 && len(g.out[vertex]) > 1 { // Many arrows to many meet in a point.
			fmt.Fprintf(&b, "  n%d [shape=point];\n", vertex)
			for _, giver := range from {
				arrow(giver, vertex, name)
			}
			from = []int{vertex}
		}
		for _, giver := range from {
			for _, waiter := range g.out[vertex] {
				arrow(giver, waiter.to, name)
			}
		}
	}
	return b.String() + g.partArrows() + "}\n"
}

func (g *Graph) partArrows() string {
	var b strings.Builder
	for _, pair := range g.parts {
		fmt.Fprintf(&b, "  n%d -> n%d [style=dotted, arrowhead=diamond, label=\"partof\"];\n", pair[0], pair[1])
	}
	return b.String()
}

// quote makes a label, in which no character of the lines means anything to Graphviz.
func quote(lines ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	for i, line := range lines {
		lines[i] = escape.Replace(plaintext.Safe(line))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
