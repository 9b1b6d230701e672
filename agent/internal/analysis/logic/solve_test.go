package logic

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const variables, values = 4, 4

// drawn is a formula together with a plain evaluation of it, by values or by the truth of its named parts.
type drawn struct {
	*Formula
	holds func(atom func(name string, truth func([variables]int) bool) bool) bool
}

func draw(t *rapid.T, vars []*Variable, depth int) drawn {
	kind := rapid.IntRange(0, min(depth*4, 4)).Draw(t, "kind")
	if kind == 0 {
		v, low := rapid.IntRange(0, variables-1).Draw(t, "v"), rapid.IntRange(0, values-1).Draw(t, "low")
		high := rapid.IntRange(low, values-1).Draw(t, "high")
		name, f := fmt.Sprint(v, low, high), vars[v].Between(low, high)
		if rapid.Bool().Draw(t, "named") {
			f = Named(name, f)
		} else {
			name = ""
		}
		return drawn{f, func(atom func(string, func([variables]int) bool) bool) bool {
			return atom(name, func(at [variables]int) bool { return low <= at[v] && at[v] <= high })
		}}
	}
	type atoms = func(string, func([variables]int) bool) bool
	a := draw(t, vars, depth-1)
	if kind == 1 {
		return drawn{Not(a.Formula), func(atom atoms) bool { return !a.holds(atom) }}
	}
	b := draw(t, vars, depth-1)
	if kind == 2 {
		return drawn{Or(a.Formula, b.Formula), func(atom atoms) bool { x, y := a.holds(atom), b.holds(atom); return x || y }}
	}
	return drawn{And(a.Formula, b.Formula, a.Formula), func(atom atoms) bool { x, y := a.holds(atom), b.holds(atom); return x && y }}
}

func TestTheSolverAgreesWithTryingEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vars := make([]*Variable, variables)
		for i := range vars {
			vars[i] = NewVariable(0, values-1)
		}
		solver := Solver{Steps: 1e9, StepsEach: 1e9}
		for range 3 {
			f := draw(t, vars, 5)
			answer, witness := solver.Solve(f.Formula)
			possible, witnessed := false, false
			for n := range 1 << (2 * variables) {
				at, fits := [variables]int{n & 3, n >> 2 & 3, n >> 4 & 3, n >> 6}, true
				holds := f.holds(func(name string, truth func([variables]int) bool) bool {
					fits = fits && !slices.Contains(witness, map[bool]string{true: "!", false: ""}[truth(at)]+name)
					return truth(at)
				})
				possible, witnessed = possible || holds, witnessed || holds && fits
			}
			require.Equal(t, possible, answer == Possible)
			require.Equal(t, possible, witnessed, "%q", witness)
		}
	})
}

func TestUnrelatedChoicesAreNotTriedAgain(t *testing.T) {
	var all []*Formula
	for range 100 {
		all = append(all, Or(Free(), Free()))
	}
	x := Free()
	answer, _ := (&Solver{Steps: 1e6, StepsEach: 1e6}).Solve(And(And(all...), x, Not(x)))
	assert.Equal(t, Impossible, answer)
}

func TestAHardQuestionIsGivenUp(t *testing.T) {
	const pigeons = 14
	var holes []*Variable
	var apart []*Formula
	for range pigeons {
		v := NewVariable(1, pigeons-1)
		for _, other := range holes {
			for hole := 1; hole < pigeons; hole++ {
				apart = append(apart, Not(And(v.Is(hole), other.Is(hole))))
			}
		}
		holes = append(holes, v)
	}
	solver := Solver{Steps: 1e6, StepsEach: 1e5}
	answer, _ := solver.Solve(And(apart...))
	assert.Equal(t, TooHard, answer)
	answer, _ = solver.Solve(holes[0].Is(3))
	assert.Equal(t, Possible, answer, "the next question is not affected")
}
