package policy

import (
	"slices"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/internal/class/classexpr"
)

// truth is ordered, so that min is AND and max is OR. Only a check has maybe.
type truth uint8

const (
	no truth = iota
	maybe
	yes
)

// maxOpen is how many uncertain classes of one expression are tried both ways.
const maxOpen = 8

func (t truth) not() truth { return yes - t }

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// decide evaluates an expression. It is maybe if the uncertain classes could make it go either way.
func decide(expr *classexpr.Expr, of func(class string) truth) truth {
	var open []string
	var assumed int
	isSet := func(class string) bool {
		if t := of(class); t != maybe {
			return t == yes
		}
		i := slices.Index(open, class)
		if i < 0 {
			i, open = len(open), append(open, class)
		}
		return assumed>>i&1 == 1
	}
	first := expr.Holds(isSet)
	for assumed = 1; len(open) <= maxOpen; assumed++ {
		if assumed == 1<<len(open) {
			return truthOf(first)
		}
		if expr.Holds(isSet) != first {
			break
		}
	}
	return maybe
}

// condition is what is known of a guard, or of a member of a class.
type condition struct {
	now truth
	// withoutFeed is its truth on any host that has no feed. Only a check works it out.
	withoutFeed truth
	// causes are the feed's classes on which it depends, sorted.
	causes []string
	// formula is what it depends on, for any host. Only an outline works it out.
	formula *logic.Formula
}

func constant(t truth) condition { return condition{now: t, withoutFeed: t} }

func (c condition) and(d condition) condition {
	return condition{min(c.now, d.now), min(c.withoutFeed, d.withoutFeed), union(c.causes, d.causes), joined(logic.And, c, d)}
}

func (c condition) or(d condition) condition {
	return condition{max(c.now, d.now), max(c.withoutFeed, d.withoutFeed), union(c.causes, d.causes), joined(logic.Or, c, d)}
}

func (c condition) not() condition {
	return condition{c.now.not(), c.withoutFeed.not(), c.causes, negated(c.formula)}
}

// union leaves both of its arguments as they are.
func union(sorted, more []string) []string {
	if len(more) == 0 {
		return sorted
	}
	all := slices.Concat(sorted, more)
	slices.Sort(all)
	return slices.Compact(all)
}
