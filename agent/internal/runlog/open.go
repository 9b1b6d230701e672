package runlog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
)

const (
	// memory is how long a rule that does not run is remembered. It outlasts a monthly one's wait.
	memory = 35 * 24 * time.Hour
	// maxRemembered bounds the rules that are remembered beyond those of the latest run.
	maxRemembered = 50_000
	// policySection is the Section, and the Rule, of a finding about the policy itself.
	policySection = "policy"
)

// openFindings is what one run of a policy hands to the next, so that each record can stand alone.
type openFindings struct {
	// Hash is that of the latest revision that ran to its end.
	Hash string `json:"hash"`
	// Surveyed is when each rule last looked at all its objects, in Unix milliseconds.
	Surveyed map[string]int64 `json:"surveyed"`
	Wrong    []Finding        `json:"wrong"`
}

// advance dates a record's findings, adds what earlier runs found and this one did not look at, and
// takes the findings that are open after it.
func (s *openFindings) advance(r *Record, rules []report.Rule) {
	before := map[findingKey]Finding{}
	for _, f := range s.Wrong {
		before[f.key()] = f
	}
	wrong, repaired := map[findingKey]bool{}, map[findingKey]time.Time{}
	for i := range r.Repairs {
		f := &r.Repairs[i]
		if s.date(f, before); f.succeeded() {
			repaired[f.key()] = f.Time
		}
		if f.section().Is(rule.Commands) && f.Since.Equal(f.Time) { // That a command is run shows nothing to be wrong.
			f.Since, f.LastRight = time.Time{}, time.Time{}
		}
	}
	for i := range r.Wrong {
		f := &r.Wrong[i]
		s.date(f, before)
		// An object may fail twice in one run, as a service that is put back does. That is one failure period.
		wrong[f.key()], before[f.key()] = true, *f
	}
	c := coverageOf(r, rules, s.Hash)
	for _, f := range s.Wrong {
		if wrong[f.key()] {
			continue
		}
		if at, ok := repaired[f.key()]; ok {
			f.End, f.Time = Repaired, at
		} else if f.End = c.ends(f); f.End == FoundRight {
			f.Time = latest(r.Started, f.Time)
		}
		if f.End == "" {
			r.Wrong = append(r.Wrong, f)
		} else {
			r.Cleared = append(r.Cleared, f)
		}
	}
	r.trim()
	s.remember(r, c)
}

// date says since when a finding's object has been wrong.
func (s *openFindings) date(f *Finding, before map[findingKey]Finding) {
	if old, ok := before[f.key()]; ok {
		f.Since, f.LastRight = old.Since, old.LastRight
		return
	}
	f.Since = f.Time
	if at, ok := s.Surveyed[f.Rule]; ok && at <= f.Time.UnixMilli() {
		f.LastRight = time.UnixMilli(at).UTC()
	}
}

func (s *openFindings) remember(r *Record, c coverage) {
	s.Wrong = slices.Clone(r.Wrong)
	for i := range s.Wrong {
		s.Wrong[i].Diff, s.Wrong[i].NoDiff = "", ""
	}
	if r.Ending == Finished {
		s.Hash = r.Revision.Hash
	}
	crowded := len(s.Surveyed) > maxRemembered
	maps.DeleteFunc(s.Surveyed, func(_ string, at int64) bool { return crowded || r.Started.Sub(time.UnixMilli(at)).Abs() > memory })
	if s.Surveyed == nil {
		s.Surveyed = map[string]int64{}
	}
	for name := range c.surveyed {
		s.Surveyed[name] = r.Started.UnixMilli()
	}
	// What is wrong but not listed would later pass for having been right.
	for _, f := range r.Wrong {
		if f.More > 0 {
			delete(s.Surveyed, f.Rule)
		}
	}
	if r.Omitted > 0 {
		clear(s.Surveyed)
	}
}

func (r *Record) trim() {
	for _, list := range []*[]Finding{&r.Repairs, &r.Wrong, &r.Cleared} {
		var omitted int
		*list, omitted = fit(*list)
		r.Omitted += omitted
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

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
