package agent

import (
	"fmt"
	"os"
	"strings"

	"homeostat/agent/internal/analysis/conflict"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/internal/text/plaintext"
)

// Fight is two rules that no host can please at once.
type Fight struct {
	// Rules are in the order of the text. The Problem of each says what it does.
	Rules [2]Mistake `json:"rules"`
	// Classes is a class expression under which both apply.
	Classes string `json:"expression"`
}

// String gives both places and the classes, and then each rule's line with what it does.
func (f Fight) String() string {
	first, second := f.Rules[0], f.Rules[1]
	when := "under " + f.Classes
	if f.Classes == "any" {
		when = "whatever the classes"
	}
	lines := []string{fmt.Sprintf("%s:%d:%d: this rule fights that at %s:%d, %s", second.File, second.Line, second.Column, first.File, first.Line, when)}
	for _, r := range f.Rules {
		lines = append(lines, fmt.Sprintf("  %s:%d %s", r.File, r.Line, r.Problem), "    "+strings.TrimSpace(r.Excerpt))
	}
	for i, line := range lines {
		lines[i] = plaintext.Safe(line)
	}
	return strings.Join(lines, "\n") + "\n  " + second.Remedy
}

// findConflicts fills in Fights, and returns the warnings about rules that can never run.
func (r *CheckReport) findConflicts(src *policy.Source, env policy.Env) []rule.Problem {
	const remedy = "make them agree, keep one away from the other's object, or give them guards that exclude each other"
	found := conflict.Find(src, env, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	})
	for _, f := range found.Fights {
		fight := Fight{Classes: "any", Rules: [2]Mistake(src.Mistakes([]rule.Problem{
			{Place: f.First.Place, Problem: f.First.Does, Remedy: remedy}, {Place: f.Second.Place, Problem: f.Second.Does, Remedy: remedy},
		}))}
		if len(f.Classes) > 0 {
			fight.Classes = strings.Join(f.Classes, ".")
		}
		r.Fights = append(r.Fights, fight)
	}
	return found.Warnings
}
