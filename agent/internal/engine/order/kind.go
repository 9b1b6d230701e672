// Package order decides when rules run: which must wait for which, the order of the rest, and their timers.
package order

// Kind is a way to choose among the rules that are free to run.
type Kind string

const (
	// Written follows actionsequence, and within a section the text.
	Written Kind = "written"
	// Random draws each next rule with equal chance.
	Random Kind = "random"
	// Critical takes first the rule with the longest chain behind it, and then the one that most wait for.
	Critical Kind = "critical"
)

// Kinds lists the names of the orders.
func Kinds() []string { return []string{string(Written), string(Random), string(Critical)} }
