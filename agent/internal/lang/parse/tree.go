package parse

import (
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
)

// Pos is a place in a policy. Both count from 1, and Column counts characters.
type Pos struct{ Line, Column int }

// Policy is one file. Its imports are named, not read.
type Policy struct{ Sections []Section }

// Section is one heading and its items. A policy may hold several of one name.
type Section struct {
	*rule.Section
	Pos   Pos
	Items []Item
}

// Guard is the class expression before "::".
type Guard struct {
	// Text has no spaces or comments.
	Text Text
	// Expr is nil if Text holds variables, which must be expanded first.
	Expr *classexpr.Expr
}

// Text is a bare word, or a string without its quotes and escapes.
type Text struct {
	Pos    Pos
	Value  string
	Quoted bool
	// Parts is Value cut at its variables, and nil if it has none.
	Parts []Part
}

// Part is literal text or, if Variable is not nil, the variable whose name those parts spell.
type Part struct {
	Literal  string
	Variable []Part
	// Braces is true for ${name}, and false for $(name).
	Braces bool
}

// Value is a member of a list or an argument: a call if Call is not nil, else Text.
type Value struct {
	Text Text
	Call *Call
}

// Call is a function or a method with its arguments.
type Call struct {
	Pos Pos
	// Name is in its usual letter case, for a built-in function.
	Name string
	// Negated is true after "!".
	Negated   bool
	Arguments []Value
}

// Option is name=value.
type Option struct {
	Pos Pos
	// Name is the full name, however it was abbreviated.
	Name  string
	Value Text
}

// Item is an *Assignment, *Rule, *Link, *Process, *ProcessOptions, *Invocation, *EditBlock, *Definition or *Malformed.
type Item interface{ Head() Header }

// Header is what all items have.
type Header struct {
	Pos Pos
	// Guard is nil where none was written, which means "any".
	Guard *Guard
}

// Head returns the item's place and guard.
func (h Header) Head() Header { return h }

// Malformed stands for an item that has mistakes.
type Malformed struct {
	Header
	Diagnostics []Diagnostic
}

// Assignment is "name = ( values )", in control and classes.
type Assignment struct {
	Header
	Name   Text
	Values []Value
}

// Rule is a path, command, name or message with its options.
type Rule struct {
	Header
	Subject Text
	// Operands are the hosts in admit and deny, and the mount point and mode in miscmounts.
	Operands []Text
	Options  []Option
}

// Link is an item of links.
type Link struct {
	Header
	Path, Target Text
	// Children is true for "+>", and Force for "!" after either arrow.
	Children, Force bool
	Options         []Option
}

// Process is an item of processes.
type Process struct {
	Header
	Pattern Text
	// Restart is nil if there is no command.
	Restart *Text
	Options []Option
}

// ProcessOptions is SetOptionString, which gives the options of ps.
type ProcessOptions struct {
	Header
	Value Text
}

// Invocation is a call that stands as an item, in alerts and methods.
type Invocation struct {
	Header
	Call    Call
	Options []Option
}

// EditBlock is an item of editfiles.
type EditBlock struct {
	Header
	Path  Text
	Edits []Edit
}

// Edit is one command of an EditBlock.
type Edit struct {
	Header
	Command string
	// Arguments has at most one member, except that ReplaceAll and ReplaceFirst add what follows With.
	Arguments []Text
	// Body is what a group or loop encloses, without its EndGroup or EndLoop.
	Body []Edit
}

// Definition is a named block in filters, strategies or acl.
type Definition struct {
	Header
	Name    Text
	Entries []Entry
}

// Entry is a filter's criterion, a strategy's class and weight, or an acl entry cut at its first colon.
type Entry struct {
	Header
	Key   string
	Value Text
}
