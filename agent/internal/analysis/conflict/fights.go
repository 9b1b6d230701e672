package conflict

import (
	"cmp"
	"slices"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/rule"
)

// findFights compares each claim with those that share its path or lie above it.
func (s *search) findFights(c *classes) {
	claims := s.gather(c.outline)
	// With those higher up first, a claim need only look at its own anchor and above.
	slices.SortStableFunc(claims, func(a, b *ruleClaim) int { return len(a.anchor()) - len(b.anchor()) })
	index := claimIndex{}
	for _, k := range claims {
		if s.solver.Steps <= 0 || len(s.report.Fights) >= maxFindings {
			s.unfinished = cmp.Or(s.unfinished, k.Place)
			return
		}
		for _, rivals := range index.candidatesFor(k) {
			s.findFight(c, k, rivals)
		}
		index.put(k)
	}
}

// findFight reports the first claim of a bucket that k fights. One is enough to show where to look.
func (s *search) findFight(c *classes, k *ruleClaim, rivals *bucket) {
	// A file may have a rule for each of a thousand hosts. One question then settles them all.
	if len(rivals.bundles) > fewBundles {
		others := rivals.anyApplies(c)
		if answer, _ := s.solver.Solve(logic.And(k.condition(c), others)); answer == logic.Impossible {
			return
		}
	}
	key := k.groupKey()
	for _, group := range rivals.bundles {
		if group.claims[0].Kind == k.Kind && group.key == key {
			continue
		}
		for _, other := range group.claims {
			if s.solver.Steps -= stepsOfGlance; s.solver.Steps <= 0 {
				s.unfinished = cmp.Or(s.unfinished, k.Place)
				return
			}
			if s.fight(c, other, k) {
				return
			}
		}
	}
}

func (s *search) fight(c *classes, a, b *ruleClaim) bool {
	// This host's values say nothing about a rule for other hosts.
	if a.entry.Local && b.entry.Foreign || a.entry.Foreign && b.entry.Local {
		return false
	}
	if comparePlaces(a.Place, b.Place) > 0 {
		a, b = b, a
	}
	guards := [2]*logic.Formula{a.condition(c), b.condition(c)}
	if s.apart[guards] {
		return false
	}
	aDoes, bDoes, ok := s.clash(a, b)
	if !ok {
		return false
	}
	before := s.solver.Steps
	answer, witness := s.solver.Solve(logic.And(guards[0], guards[1]))
	pair := [2]rule.Place{a.entry.Rule.Place, b.entry.Rule.Place}
	switch {
	case answer == logic.TooHard:
		s.unfinished, s.apart[guards] = cmp.Or(s.unfinished, b.Place), true
	case answer == logic.Impossible && before-s.solver.Steps > stepsWorthRemembering:
		s.apart[guards] = true
	case answer == logic.Impossible:
	case a.Kind == claim.Line || b.Kind == claim.Line || a.Kind == claim.Record || !s.reported[pair]:
		s.reported[pair] = true
		s.report.Fights = append(s.report.Fights, Fight{Side{a.Place, aDoes}, Side{b.Place, bDoes}, witness})
	}
	return answer == logic.Possible
}
