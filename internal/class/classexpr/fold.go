package classexpr

// Fold rebuilds an expression in another form, from its classes outward.
func Fold[T any](e *Expr, class func(name string) T, not func(T) T, and, or func(...T) T) T {
	if e.op == opClass {
		return class(e.class.Name)
	}
	operands := make([]T, len(e.operands))
	for i, operand := range e.operands {
		operands[i] = Fold(operand, class, not, and, or)
	}
	switch e.op {
	case opNot:
		return not(operands[0])
	case opAnd:
		return and(operands...)
	default:
		return or(operands...)
	}
}
