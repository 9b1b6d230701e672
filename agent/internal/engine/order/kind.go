// Package order decides when rules take their turns: which must wait for which, in what order the
// rest go, and at what moments chance lets them run.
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
