package function

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/rule"
)

// constant is a call whose result follows from its arguments alone.
func constant(result Result) call {
	return func(context.Context, *Host, Scope) (Result, error) { return result, nil }
}

func isDefined(_ *rule.Reader, arguments []rule.Value) call {
	return func(_ context.Context, _ *Host, scope Scope) (Result, error) {
		_, defined := scope.Members(arguments[0].Text)
		return Result{Truth: defined}, nil
	}
}

func compareTexts(r *rule.Reader, arguments []rule.Value) call {
	a, b := arguments[0], arguments[1]
	if r.Rule.Subject.Text == "Strcmp" {
		return constant(Result{Truth: a.Text == b.Text})
	}
	x, aRest, aIsNumber := leadingNumber(a.Text)
	y, bRest, bIsNumber := leadingNumber(b.Text)
	order := 0
	// A number and a word have no order: "[not set]" and a stale feed's "$(value_cpu)" are neither high nor low.
	if aIsNumber == bIsNumber && !missing(a) && !missing(b) {
		order = cmp.Compare(x, y)
		if order == 0 && aRest != "" && bRest != "" {
			order = strings.Compare(aRest, bRest)
		}
	}
	if r.Rule.Subject.Text == "IsLessThan" {
		order = -order
	}
	return constant(Result{Truth: order > 0})
}

// leadingNumber reads the 85 of "85%".
func leadingNumber(text string) (n float64, rest string, ok bool) {
	text = strings.TrimSpace(text)
	digits := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`).FindString(text)
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return 0, text, false
	}
	return n, text[len(digits):], true
}

func missing(v rule.Value) bool { return v.Text == "" || undefined(v) }

func undefined(v rule.Value) bool {
	return slices.ContainsFunc(v.Gaps, func(g rule.Gap) bool { return g.Undefined })
}

func regcmp(r *rule.Reader, arguments []rule.Value) call {
	matches, subject := r.Pattern(arguments[0]).MatchesWhole, arguments[1].Text
	return func(_ context.Context, _ *Host, scope Scope) (Result, error) {
		separator, _ := scope.Setting("Split")
		members := strings.Split(subject, cmp.Or(separator.Text, ":"))
		return Result{Truth: matches(subject) || slices.ContainsFunc(members, matches)}, nil
	}
}

func classMatch(r *rule.Reader, arguments []rule.Value) call {
	matches := r.Pattern(arguments[0]).MatchesWhole
	return func(_ context.Context, _ *Host, scope Scope) (Result, error) {
		return Result{Truth: slices.ContainsFunc(scope.Classes(), matches)}, nil
	}
}

func randomInt(r *rule.Reader, arguments []rule.Value) call {
	const bound = 1_000_000_000
	a, b := r.Number(arguments[0], "low", 0, -bound, bound), r.Number(arguments[1], "high", 0, -bound, bound)
	low, high := min(a, b), max(a, b)
	return func(_ context.Context, host *Host, _ Scope) (Result, error) {
		return Result{Values: []rule.Value{{Text: strconv.Itoa(low + host.draw(high-low+1))}}}, nil
	}
}

// draw returns a number from 0 up to n.
func (h *Host) draw(n int) int {
	if h.Rand == nil {
		return rand.IntN(n)
	}
	return h.Rand.IntN(n)
}

func associate(_ *rule.Reader, arguments []rule.Value) call {
	return constant(Result{Elements: []Variable{{Name: index(arguments[0].Text), Value: arguments[1]}}})
}

func index[Key int | string](key Key) string { return fmt.Sprint("[", key, "]") }
