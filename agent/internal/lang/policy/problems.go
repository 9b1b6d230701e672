package policy

import (
	"cmp"
	"fmt"
	"slices"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/text/plaintext"
)

// HasErrors reports whether any of the problems is more than a warning.
func HasErrors(problems []rule.Problem) bool {
	return slices.ContainsFunc(problems, func(p rule.Problem) bool { return !p.Warning })
}

func (s *Scope) fail(place rule.Place, problem, remedy string) {
	s.problems = append(s.problems, rule.Problem{Place: place, Problem: problem, Remedy: remedy})
}

// warn records a likely mistake, while checking only, so that a run does not report it twice.
func (s *Scope) warn(place rule.Place, problem, remedy string) {
	if s.survey != nil {
		s.problems = append(s.problems, rule.Problem{Place: place, Problem: problem, Remedy: remedy, Warning: true})
	}
}

// failIf records an error or else, for what may concern only other hosts, a warning.
func (s *Scope) failIf(here bool, place rule.Place, problem, remedy string) {
	if here {
		s.fail(place, problem, remedy)
	} else {
		s.warn(place, problem, remedy)
	}
}

// downgrade makes warnings of the errors recorded since there were so many problems, if they lie in something that
// cannot apply to this host.
func (s *Scope) downgrade(since int, when condition) {
	if s.forOtherHosts(when) {
		for i := since; i < len(s.problems); i++ {
			s.problems[i].Warning = true
		}
	}
}

func (s *Scope) forOtherHosts(when condition) bool {
	return s.survey != nil && when.now == no && !s.env.EveryHost && !s.env.Serving
}

// takeProblems returns those recorded, each once and in the order of the text, and at most
// parse.MaxErrors of each kind.
func (s *Scope) takeProblems() []rule.Problem {
	all := s.problems
	s.problems = nil
	slices.SortFunc(all, func(a, b rule.Problem) int {
		return cmp.Or(cmp.Compare(a.Place.File, b.Place.File), a.Place.Line-b.Place.Line, a.Place.Column-b.Place.Column,
			cmp.Compare(a.Problem, b.Problem))
	})
	var kept []rule.Problem
	type kind struct{ warning, advice bool }
	counts := map[kind]int{}
	for _, p := range slices.Compact(all) {
		k := kind{p.Warning, p.Advice}
		if counts[k]++; counts[k] == parse.MaxErrors+1 {
			p.Problem, p.Remedy = fmt.Sprintf("there is more from here on, beyond the limit of %d", parse.MaxErrors), "mend those above, and check again"
		}
		if counts[k] <= parse.MaxErrors+1 {
			kept = append(kept, p)
		}
	}
	return kept
}

// Mistake is an error, or a likely one, at one place in a policy.
type Mistake struct {
	File string `json:"file"`
	// Line and Column count from 1, and Column counts characters. Both are 0 for a whole file.
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
	// Excerpt is the line, shortened if long and safe for a terminal.
	Excerpt string `json:"excerpt"`
	// Caret counts the characters of Excerpt before the mistake.
	Caret   int  `json:"-"`
	Warning bool `json:"-"`
}

// String gives the place and the problem, the line with a caret under it, and the remedy.
func (m Mistake) String() string {
	text := plaintext.Safe(m.File)
	if m.Line > 0 {
		text += fmt.Sprintf(":%d:%d", m.Line, m.Column)
	}
	if m.Warning {
		text += ": warning"
	}
	text += ": " + plaintext.Safe(m.Problem)
	if m.Excerpt != "" {
		text += fmt.Sprintf("\n  %s\n  %*s", m.Excerpt, m.Caret+1, "^")
	}
	if m.Remedy != "" {
		text += "\n  " + plaintext.Safe(m.Remedy)
	}
	return text
}

// Mistakes gives problems with their lines, for people.
func (s *Source) Mistakes(problems []rule.Problem) []Mistake {
	all := make([]Mistake, len(problems))
	for i, p := range problems {
		excerpt, caret := s.Explain(p)
		all[i] = Mistake{p.Place.File, p.Place.Line, p.Place.Column, p.Problem, p.Remedy, excerpt, caret, p.Warning}
	}
	return all
}
