// Package classexpr parses and evaluates class expressions, such as "Hr06.!(busy|Sunday)".
//
// The operators are cfengine 2's. From the tightest: parentheses, "!", AND ("." or "&"),
// OR ("|" or "||"). Spaces may stand between names and operators.
package classexpr

import "slices"

type operator int

const (
	opClass operator = iota
	opNot
	opAnd
	opOr
)

// Expr is a parsed expression. It never changes, so goroutines may share it.
type Expr struct {
	op       operator
	class    Ref
	operands []*Expr
}

// Ref is one mention of a class.
type Ref struct {
	Name string
	// Column counts characters from 1.
	Column int
}

// Blocker is a class whose present state keeps an expression false.
type Blocker struct {
	Class string `json:"class"`
	// Set is true for a class that blocks by being set, and false for one that is missing.
	Set bool `json:"set"`
}

// String says what is wrong, as in "Hr06 is not set".
func (b Blocker) String() string {
	if b.Set {
		return b.Class + " is set"
	}
	return b.Class + " is not set"
}

// Holds evaluates the expression.
func (e *Expr) Holds(isSet func(class string) bool) bool {
	switch e.op {
	case opClass:
		return isSet(e.class.Name)
	case opNot:
		return !e.operands[0].Holds(isSet)
	case opAnd:
		return !slices.ContainsFunc(e.operands, func(operand *Expr) bool { return !operand.Holds(isSet) })
	default:
		return slices.ContainsFunc(e.operands, func(operand *Expr) bool { return operand.Holds(isSet) })
	}
}

// Blockers returns the classes that make the expression false, each once and in the order written.
// There are none exactly when it holds.
func (e *Expr) Blockers(isSet func(class string) bool) []Blocker {
	return e.blame(true, isSet, nil)
}

// blame adds the classes that keep e from having the wanted value.
func (e *Expr) blame(wanted bool, isSet func(string) bool, found []Blocker) []Blocker {
	if e.Holds(isSet) == wanted {
		return found
	}
	if blocker := (Blocker{Class: e.class.Name, Set: !wanted}); e.op == opClass && !slices.Contains(found, blocker) {
		return append(found, blocker)
	}
	if e.op == opNot {
		wanted = !wanted
	}
	for _, operand := range e.operands {
		found = operand.blame(wanted, isSet, found)
	}
	return found
}

// Classes returns every mention of a class, in the order written.
func (e *Expr) Classes() []Ref {
	if e.op == opClass {
		return []Ref{e.class}
	}
	var refs []Ref
	for _, operand := range e.operands {
		refs = append(refs, operand.Classes()...)
	}
	return refs
}
