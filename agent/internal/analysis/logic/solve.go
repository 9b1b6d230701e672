package logic

import "slices"

type truth uint8

const (
	no truth = iota
	open
	yes
)

// Answer says whether a formula can hold.
type Answer int

// The answers. TooHard means that the solver ran out of steps.
const (
	Impossible Answer = iota
	Possible
	TooHard
)

// Solver searches for values under which a formula holds. The problem is NP-complete, so it counts
// its steps and gives up rather than hang.
type Solver struct {
	// Steps is how many are left for all questions, and StepsEach the most for one.
	Steps, StepsEach int

	stopAt  int
	visit   uint64
	witness []string
}

// Solve returns, if f can hold, a witness: Named parts of it that make it hold, with "!" before those that must not.
func (s *Solver) Solve(f *Formula) (Answer, []string) {
	s.stopAt, s.witness = max(s.Steps-s.StepsEach, 0), nil
	answer, _ := s.search(f, 1)
	return answer, s.witness
}

// search narrows one variable in each possible way. With Impossible it returns the depths of the
// choices that are to blame, so that the others are not tried again.
func (s *Solver) search(f *Formula, depth int) (Answer, []int) {
	if s.Steps <= s.stopAt {
		return TooHard, nil
	}
	s.visit++
	switch s.evaluate(f) {
	case yes:
		s.explain(f, s.addToWitness)
		return Possible, nil
	case no:
		var blamed []int
		s.explain(f, func(part *Formula) bool {
			if part.op == opRange {
				blamed = append(blamed, part.variable.narrowed)
			}
			return true
		})
		return Impossible, blamed
	default:
	}
	v, asked := f.next.variable, f.next.span
	before := *v
	defer func() { *v = before }()
	blamed := []int{before.narrowed}
	low, high := before.left.low, before.left.high
	for _, part := range [...]span{{max(low, asked.low), min(high, asked.high)}, {asked.high + 1, high}, {low, asked.low - 1}} {
		if part.low > part.high {
			continue
		}
		v.left, v.narrowed = part, depth
		answer, more := s.search(f, depth+1)
		if answer != Impossible || !slices.Contains(more, depth) {
			return answer, more
		}
		blamed = append(blamed, more...)
	}
	slices.Sort(blamed)
	blamed = slices.Compact(blamed)
	return Impossible, blamed[:len(blamed)-1] // The last is this depth.
}

func (s *Solver) evaluate(f *Formula) truth {
	s.Steps--
	if f.visit == s.visit {
		return f.truth
	}
	f.visit, f.next = s.visit, nil
	switch f.op {
	case opRange:
		f.truth, f.next = f.span.holds(f.variable.left), f
	case opNamed:
		f.truth = s.evaluate(f.operands[0])
		f.next = f.operands[0].next
	case opNot:
		f.truth = yes - s.evaluate(f.operands[0])
		f.next = f.operands[0].next
	default:
		f.truth = yes - f.decisive()
		for _, operand := range f.operands {
			if t := s.evaluate(operand); t == f.decisive() {
				f.truth = t
				break
			} else if t == open && f.next == nil {
				f.truth, f.next = open, operand.next
			}
		}
	}
	return f.truth
}

// decisive is the truth of one operand that settles an And or an Or.
func (f *Formula) decisive() truth {
	if f.op == opOr {
		return yes
	}
	return no
}

func (s span) holds(left span) truth {
	switch {
	case left.high < s.low || left.low > s.high:
		return no
	case left.low >= s.low && left.high <= s.high:
		return yes
	}
	return open
}

// explain visits, once each, the parts that give f the truth just found. It goes below a part if see says so.
func (s *Solver) explain(f *Formula, see func(*Formula) bool) {
	if f.visit != s.visit {
		return
	}
	if f.visit = 0; !see(f) {
		return
	}
	oneSuffices := (f.op == opAnd || f.op == opOr) && f.truth == f.decisive()
	for _, operand := range f.operands {
		if !oneSuffices {
			s.explain(operand, see)
		} else if operand.truth == f.truth {
			s.explain(operand, see)
			return
		}
	}
}

func (s *Solver) addToWitness(f *Formula) bool {
	if f.op != opNamed {
		return true
	}
	name := f.ref.Name
	if f.truth == no {
		name = "!" + name
	}
	if !slices.Contains(s.witness, name) {
		s.witness = append(s.witness, name)
	}
	return false
}
