package order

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
