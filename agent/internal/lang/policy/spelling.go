package policy

import (
	"maps"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
	"homeostat/internal/class/spelling"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/text/suggest"
)

// maxComparisons bounds the search for near misses in a very large policy.
const maxComparisons = 50_000

// checkSpelling looks at the classes that are tested but that nothing sets. Any of them may be
// another host's name, so only those that look like attempts at a known class are reported.
func (s *Scope) checkSpelling() {
	s.source.feedClasses = map[string]bool{}
	own := slices.Sorted(maps.Keys(s.source.ownClasses))
	if len(own)*len(s.survey.mentions) > maxComparisons {
		own = nil
	}
	for class, place := range s.survey.mentions {
		key := classKey(class)
		if s.isFeedClass(key) {
			s.source.feedClasses[key] = true
		}
		if s.survey.defines(key) || s.classes[key] != no || s.negated[key] {
			continue
		}
		if err := spelling.Check(class, s.env.Observables); err != nil {
			s.misspelt(class, place, err)
		} else if near := nearMiss(class, own); near != "" && !s.survey.isTime(class) && !s.isFeedClass(key) {
			s.warn(place, "nothing in the policy sets the class "+class, "did you mean "+near+"?")
		}
	}
}

// misspelt is an error for a broken anomaly class, under which a rule would be held back or let
// through for good. A well-formed one may be observed on other hosts, and the rest may be names.
func (s *Scope) misspelt(class string, place rule.Place, err error) {
	problem, remedy, _ := strings.Cut(err.Error(), "; ")
	_, isTime := timeclass.Meant(class)
	s.failIf(strings.Contains(class, "_") && !isTime && !spelling.FromFeed(class) && !s.survey.anything, place, problem, remedy)
}

// checkObservable warns of a name that this host's daemon does not observe, if there is a feed to tell.
func (s *Scope) checkObservable(asked rule.Value) {
	observed := func(name string) bool { return slices.Contains(s.env.Observables, name) }
	if len(s.env.Observables) > 0 && !asked.Pending && !slices.ContainsFunc(evidence.Observables(asked.Text), observed) {
		s.warn(asked.Place, "envd observes no "+asked.Text, "did you mean "+suggest.Nearest(asked.Text, evidence.Spellings(s.env.Observables))+"?")
	}
}

// nearMiss returns the class that differs from class by a slip, other than in its digits.
func nearMiss(class string, known []string) string {
	const longest = 100
	stem := func(name string) string { return strings.TrimRight(name, "0123456789_") }
	slips := min(len(class)/6, 2)
	for _, name := range known {
		if len(class) < longest && max(len(name)-len(class), len(class)-len(name)) <= slips && stem(name) != stem(class) &&
			suggest.Distance(class, name) <= slips {
			return name
		}
	}
	return ""
}
