// Package logic decides whether a formula can hold. Its variables range over whole numbers, so
// "one hour of 24" is one variable and needs no rules of exclusion.
package logic

type operator uint8

const (
	opAnd operator = iota
	opOr
	opNot
	opRange
	opNamed
	opRef
)

// maxSize keeps Size from overflowing when formulas share their parts.
const maxSize = 1 << 24

// Formula is a statement that holds or not. It is not safe for concurrent use.
type Formula struct {
	op       operator
	operands []*Formula
	variable *Variable
	span     span
	// ref is the whole of an opRef. Its name also serves opNamed.
	ref  Ref
	size int

	// The solver's last visit, and what it found: a truth or, if that is open, the range to try next.
	visit uint64
	truth truth
	next  *Formula
}

// Variable is one of several values. Only one Solver may use it.
type Variable struct {
	left span
	// narrowed is the depth of the search at which left last shrank, or 0.
	narrowed int
}

// span includes both its ends.
type span struct{ low, high int }

// NewVariable has the values from low to high.
func NewVariable(low, high int) *Variable { return &Variable{left: span{low, high}} }

// Between holds if the value is from low to high.
func (v *Variable) Between(low, high int) *Formula {
	return &Formula{op: opRange, variable: v, span: span{low, high}, size: 1}
}

// Is holds for one value.
func (v *Variable) Is(value int) *Formula { return v.Between(value, value) }

// Free may hold or not, whatever else does.
func Free() *Formula { return NewVariable(0, 1).Is(1) }

// Constant always holds, or never.
func Constant(holds bool) *Formula {
	if holds {
		return And()
	}
	return Or()
}

// Is reports whether the formula is plainly that constant.
func (f *Formula) Is(holds bool) bool {
	return len(f.operands) == 0 && (holds && f.op == opAnd || !holds && f.op == opOr)
}

// Size counts the formula's parts, a shared one each time that it occurs.
func (f *Formula) Size() int { return f.size }

// Not holds if f does not.
func Not(f *Formula) *Formula {
	if f.Is(true) || f.Is(false) {
		return Constant(f.Is(false))
	}
	return &Formula{op: opNot, operands: []*Formula{f}, size: f.size}
}

// Named is f, under the name by which a witness is to mention it.
func Named(name string, f *Formula) *Formula {
	return &Formula{op: opNamed, operands: []*Formula{f}, ref: Ref{Name: name}, size: f.size}
}

// Unnamed undoes Named.
func (f *Formula) Unnamed() *Formula {
	if f.op == opNamed {
		return f.operands[0]
	}
	return f
}

// And holds if all do.
func And(all ...*Formula) *Formula { return join(opAnd, all) }

// Or holds if any does.
func Or(all ...*Formula) *Formula { return join(opOr, all) }

func join(op operator, all []*Formula) *Formula {
	joined := &Formula{op: op}
	for _, f := range all {
		last := len(joined.operands) - 1
		switch {
		case f.Is(op == opAnd):
		case f.Is(op != opAnd):
			return f
		case op == opOr && last >= 0 && joined.operands[last].precedes(f): // So a long list of hosts is one range.
			joined.operands[last] = f.variable.Between(joined.operands[last].span.low, f.span.high)
		default:
			joined.operands, joined.size = append(joined.operands, f), min(joined.size+f.size, maxSize)
		}
	}
	if len(joined.operands) == 1 {
		return joined.operands[0]
	}
	return joined
}

func (f *Formula) precedes(g *Formula) bool {
	return f.op == opRange && f.variable == g.variable && f.span.high+1 == g.span.low
}

// Ref stands for what a name means at a moment. Bind must replace it before the formula is solved.
type Ref struct {
	Name   string
	Moment int
}

// Formula makes a formula of the reference alone.
func (r Ref) Formula() *Formula { return &Formula{op: opRef, ref: r, size: 1} }

// Bind replaces each Ref. negated is true under an odd number of Nots.
func (f *Formula) Bind(meaning func(ref Ref, negated bool) *Formula) *Formula {
	return f.bind(meaning, false)
}

func (f *Formula) bind(meaning func(Ref, bool) *Formula, negated bool) *Formula {
	switch f.op {
	case opRef:
		return meaning(f.ref, negated)
	case opNot:
		return Not(f.operands[0].bind(meaning, !negated))
	case opAnd, opOr:
		bound := make([]*Formula, len(f.operands))
		for i, operand := range f.operands {
			bound[i] = operand.bind(meaning, negated)
		}
		return join(f.op, bound)
	default:
		return f
	}
}
