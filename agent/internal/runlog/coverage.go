package runlog

import (
	"cmp"
	"slices"
	"time"

	"homeostat/agent/internal/runlog/report"
)

type position struct {
	file string
	line int
}

// coverage is what a run looked at.
type coverage struct {
	started time.Time
	// revised is true if a new revision ran to its end, so that rules may be gone.
	revised bool
	// surveyed and reached are by the rules' names, and surveyedAt is for findings that have none.
	surveyed, reached map[string]bool
	surveyedAt        map[position]bool
	// rounds are when the rounds of spread= began that this run ended, by the rules' names.
	rounds map[string]time.Time
	// A rule whose guard was false has no name, and is known only by where it stands and what it says.
	idleAt map[position]bool
	idle   map[findingKey]bool
}

func coverageOf(r *Record, rules []report.Rule, formerHash string) coverage {
	c := coverage{
		started: r.Started, revised: r.Ending == Finished && r.Revision.Hash != formerHash,
		surveyed: map[string]bool{}, reached: map[string]bool{policySection: true}, rounds: map[string]time.Time{},
		surveyedAt: map[position]bool{}, idleAt: map[position]bool{}, idle: map[findingKey]bool{},
	}
	if r.Ending != Refused && !r.LastGood {
		c.surveyed[policySection] = true
	}
	files := map[string]string{}
	for i := range rules {
		rule := &rules[i]
		if files[rule.File] == "" {
			files[rule.File] = absolute(rule.File)
		}
		at := position{files[rule.File], rule.Line}
		switch {
		case rule.Name == "" && rule.Outcome == report.Skipped:
			c.idleAt[at], c.idle[findingKey{rule.Section, text(rule.Subject)}] = true, true
		case rule.Name == "":
			c.surveyedAt[at] = true
		case sawAll(rule):
			c.surveyedAt[at], c.surveyed[rule.Name] = true, true
		default:
			if c.reached[rule.Name] = true; rule.Omitted == 0 {
				c.rounds[rule.Name] = rule.RoundBegan
			}
		}
	}
	return c
}

// sawAll reports whether an object of which a rule says nothing can be taken to be right.
func sawAll(rule *report.Rule) bool {
	return rule.Surveyed && rule.Omitted == 0 && !slices.ContainsFunc(rule.Steps, func(step report.Step) bool {
		whole := step.Object == "" || step.Object == rule.Subject
		return len(step.Changes) == 0 && (step.Unknown != "" || step.Error != "" && whole)
	})
}

// ends says what became of a finding that the run did not repeat. It is empty if the run cannot tell.
func (c coverage) ends(f Finding) End {
	at := position{f.File, f.Line}
	idle := c.idleAt[at] || c.idle[findingKey{f.Section, cmp.Or(f.Subject, f.Object)}]
	switch {
	case c.surveyed[f.Rule], f.Time.Before(c.rounds[f.Rule]), f.Rule == "" && !c.revised && c.surveyedAt[at]:
		return FoundRight
	case c.revised && !c.reached[f.Rule] && !idle, c.started.Sub(f.Time) > memory:
		return Unwatched
	}
	return ""
}
