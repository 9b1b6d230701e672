package classexpr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func capitalised(class string) bool { return class[0] >= 'A' && class[0] <= 'Z' }

func TestOperatorsBindAsInCfengine(t *testing.T) {
	for text, want := range map[string]func(a, b, c bool) bool{
		"a|b.c":           func(a, b, c bool) bool { return a || b && c },
		"a&b||c":          func(a, b, c bool) bool { return a && b || c },
		"!a.b|c":          func(a, b, c bool) bool { return !a && b || c },
		"a.!(b|c)":        func(a, b, c bool) bool { return a && !b && !c },
		"( a | b ) . !!c": func(a, b, c bool) bool { return (a || b) && c },
	} {
		expr, err := Parse(text)
		require.NoError(t, err)
		for bits := range 8 {
			set := map[string]bool{"a": bits&1 != 0, "b": bits&2 != 0, "c": bits&4 != 0}
			got := expr.Holds(func(class string) bool { return set[class] })
			assert.Equal(t, want(set["a"], set["b"], set["c"]), got, "%s with %v", text, set)
		}
	}
}

func TestOnlyTheClassesThatBlockAreBlamed(t *testing.T) {
	for text, want := range map[string]string{
		"A.!(b|C)":      "[C is set]",
		"a.B.!C":        "[a is not set C is set]",
		"(a|B).c":       "[c is not set]",
		"a.B|a.C|!(D)":  "[a is not set D is set]",
		"!(A.!b).(C|d)": "[A is set b is not set]",
		"A|b":           "[]",
	} {
		expr, err := Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(expr.Blockers(capitalised)), text)
	}
}

func TestMistakesHaveAColumnAndARemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":       "column 1: expected a class name, but the expression ends",
		"a.":     "column 3: expected a class name, but the expression ends",
		"a.(b|c": "column 3: this ( is never closed",
		"a)":     "column 2: expected an operator (. or |), but found ')'",
		"(a b)":  "column 4: expected an operator (. or |) or ), but found 'b'",
		"web-1":  "column 4: expected an operator (. or |), but found '-'; in a class name, write _ for -",
		"a&&b":   "column 3: expected a class name, but found '&'; AND is a single . or & between two classes",
		"a|é":    "column 3: expected a class name, but found 'é'",

		strings.Repeat("!", 65) + "a": "column 65: nested more than 64 deep",
		strings.Repeat("a", 8193):     "column 8193: the expression is over the limit of 8192 bytes",
	} {
		_, err := Parse(text)
		assert.EqualError(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"Hr06.!(a|B)", "a||b&!C", "((a", "a\xff", "!A.!!b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		expr, err := Parse(text)
		if err != nil {
			var mistake *Error
			require.ErrorAs(t, err, &mistake)
			require.True(t, mistake.Column >= 1 && mistake.Column <= len(text)+1)
			return
		}
		blockers := expr.Blockers(capitalised)
		require.Equal(t, expr.Holds(capitalised), len(blockers) == 0)
		for _, ref := range expr.Classes() {
			require.True(t, strings.HasPrefix(text[ref.Column-1:], ref.Name))
			require.False(t, slices.Contains(blockers, Blocker{ref.Name, !capitalised(ref.Name)}))
		}
	})
}
