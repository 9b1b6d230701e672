// Package placing holds what the actions that put files in place, or take them away, have in common.
package placing

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// Sizes is a range of file sizes in bytes, both ends included.
type Sizes struct{ Low, High int64 }

// AnySize holds every size.
var AnySize = Sizes{High: math.MaxInt64}

// Holds is true for a size in the range.
func (s Sizes) Holds(size int64) bool { return s.Low <= size && size <= s.High }

// ReadSizes reads "<10m", ">1k", "100" or "empty". A number without a unit counts in bareUnit bytes.
func ReadSizes(r *rule.Reader, v rule.Value, bareUnit int64) Sizes {
	text := strings.ToLower(v.Text)
	if text == "empty" {
		return Sizes{}
	}
	number := strings.TrimLeft(text, "<>=")
	comparison := strings.TrimSuffix(text, number)
	if size, ok := selection.ParseSize(number, bareUnit); ok && size < math.MaxInt64 {
		switch comparison {
		case "", "=":
			return Sizes{size, size}
		case "<":
			return Sizes{0, size - 1}
		case "<=":
			return Sizes{0, size}
		case ">":
			return Sizes{size + 1, math.MaxInt64}
		case ">=":
			return Sizes{size, math.MaxInt64}
		}
	}
	r.Fail(v, fmt.Sprintf("size cannot be %q", v.Text), "give a number and a unit, as in size=>10m or size=<500k")
	return AnySize
}

// ReadWarnOnly takes action=, and is true if the rule is only to report. fix is the section's own word for acting.
func ReadWarnOnly(r *rule.Reader, fix string) bool {
	return r.Choice("action", fix, slices.Compact([]string{fix, "fix", "warn", "silent"})...) == "warn"
}

// ConfinedPath is the path of a rule that deletes. No variable in it may be empty, and data from the host
// may neither lead upward nor widen it.
func ConfinedPath(r *rule.Reader, v rule.Value) string {
	if len(v.Data) > 0 && slices.Contains(strings.Split(v.Text, "/"), "..") {
		r.Fail(v, fmt.Sprintf("%q holds both .. and a value from the host, and this rule deletes", v.Text),
			"write the path without ..")
	}
	if !v.Pending && slices.ContainsFunc(v.Data, func(s command.Span) bool { return selection.HasWildcard(v.Text[s.Start:s.End]) }) {
		r.Fail(v, fmt.Sprintf("%q holds a wildcard that came from the host, and this rule deletes", v.Text),
			"write the wildcard in the policy itself")
	}
	return r.WholePath(v)
}

// RefuseGaps fails a rule that deletes if a pattern lacks a variable, since it would then match other files.
func RefuseGaps(r *rule.Reader) {
	for _, option := range r.Rule.Options {
		widens := option.Name == "pattern" || option.Name == "include"
		spares := option.Name == "exclude" || option.Name == "ignore"
		for _, gap := range option.Value.Gaps {
			if widens || spares && gap.Undefined {
				r.Fail(option.Value, fmt.Sprintf("%s= holds the empty or undefined variable %q, and this rule deletes", option.Name, gap.Name),
					"give the variable a value, or guard the rule")
			}
		}
	}
}
