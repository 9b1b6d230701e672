package reports

import (
	"slices"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/text/suggest"
)

// EveryHost is the class that all hosts have.
const EveryHost = "any"

// Has reports whether a host has reported a class, or the class is the name by which the hub knows it.
// Letter case counts, as it does in a policy.
func (h Host) Has(class string) bool {
	return class == EveryHost || class == classexpr.Canonify(h.Name) || slices.Contains(h.State.Classes, class)
}

// Select returns the hosts that satisfy an expression.
func Select(hosts []Host, expr *classexpr.Expr) []Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !expr.Holds(h.Has) })
}

// Unreported describes each class of an expression that no host has, since it may be misspelt.
func Unreported(hosts []Host, expr *classexpr.Expr) []string {
	known := []string{EveryHost}
	for _, h := range hosts {
		known = append(append(known, classexpr.Canonify(h.Name)), h.State.Classes...)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	var doubts []string
	for _, class := range expr.Classes() {
		if !slices.Contains(known, class.Name) {
			doubts = append(doubts, "no host has reported the class "+class.Name+suggest.Perhaps(class.Name, known))
		}
	}
	return doubts
}
