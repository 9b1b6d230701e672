package conflict

import (
	"fmt"
	"maps"
	"slices"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

// findDead reports the rules, and the commands under guards of their own, that can never run.
func (s *search) findDead(c *classes) {
	live := map[rule.Place]bool{} // A file that is imported twice gives its rules twice.
	var dead []rule.Problem
	note := func(entry *policy.Entry, place rule.Place, guard *logic.Formula, text, what string) bool {
		if !live[place] && !s.isImpossible(c.applies(entry, guard, c.now)) {
			live[place] = true
		}
		if !live[place] && len(dead) <= maxFindings && (dead == nil || dead[len(dead)-1].Place != place) {
			why, remedy := s.whyDead(c, entry, guard, text)
			dead = append(dead, rule.Problem{Place: place, Problem: what + " can never run: " + why, Remedy: remedy, Warning: true})
		}
		return live[place]
	}
	for i := range c.outline.Entries {
		entry := &c.outline.Entries[i]
		guard := entry.Guard
		// A section that actionsequence lacks has a warning already.
		unlisted := entry.PartOf == "" && c.stepsOf(entry) == nil
		if guard.Formula == nil || unlisted || !note(entry, entry.Rule.Place, guard.Formula, guard.Text, "this rule") {
			continue
		}
		for _, place := range slices.SortedFunc(maps.Keys(entry.Inner), comparePlaces) {
			if inner := entry.Inner[place]; inner.Formula != nil {
				note(entry, place, logic.And(guard.Formula, inner.Formula), within(inner.Text, guard.Text), "this command")
			}
		}
	}
	s.report.Warnings = slices.DeleteFunc(dead, func(p rule.Problem) bool { return live[p.Place] })
}

func within(inner, outer string) string {
	if outer == "any" {
		return inner
	}
	return inner + ", within " + outer + ","
}

func (s *search) whyDead(c *classes, entry *policy.Entry, guard *logic.Formula, text string) (why, remedy string) {
	bare := guard.Bind(func(ref logic.Ref, _ bool) *logic.Formula {
		if key := keyOf(ref.Name); c.own[key] {
			return c.free("own " + key)
		}
		return c.now(keyOf(ref.Name), false)
	})
	alone, imported := c.during(step{}, guard, c.now), c.bindEarly(entry.Imported)
	switch {
	case s.isImpossible(bare):
		return text + " cannot hold", `mend the guard ("." is and, "|" is or), or remove the rule`
	case s.isImpossible(alone):
		return text + " cannot hold, given how the policy sets its classes", "mend the guard or what sets its classes, or remove the rule"
	case s.isImpossible(logic.And(alone, imported)):
		return text + " never holds when this file is imported", "mend the guard, or that of the import"
	case entry.PartOf != "":
		return text + " never holds when the service " + entry.PartOf + " has its turn", "mend the guard, or that of the service"
	}
	return fmt.Sprintf("%s never holds when actionsequence comes to %s", text, entry.Rule.Section), "mend the guard, or actionsequence"
}

func (s *search) isImpossible(f *logic.Formula) bool {
	answer, _ := s.solver.Solve(f)
	return answer == logic.Impossible
}
