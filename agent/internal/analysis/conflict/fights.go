package conflict

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/page"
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

// conflictingKinds returns the kinds of claim that one of this kind can fight.
func conflictingKinds(kind claim.Kind) []claim.Kind {
	switch kind {
	case claim.Content:
		return []claim.Kind{claim.Content, claim.Removal, claim.Purge, claim.Edit}
	case claim.Removal:
		return []claim.Kind{claim.Content, claim.Creation}
	case claim.Creation:
		return []claim.Kind{claim.Removal}
	case claim.Purge, claim.Edit:
		return []claim.Kind{claim.Content}
	case claim.Line:
		return []claim.Kind{claim.LineRemoval, claim.RecordRemoval}
	case claim.LineRemoval:
		return []claim.Kind{claim.Line, claim.RecordLine}
	case claim.RecordLine:
		return []claim.Kind{claim.LineRemoval}
	case claim.RecordRemoval:
		return []claim.Kind{claim.Line}
	default:
		return []claim.Kind{kind}
	}
}

// clash says what each of two rules does, if no host can please both.
func (s *search) clash(a, b *ruleClaim) (aDoes, bDoes string, ok bool) {
	if a.Kind > b.Kind {
		bDoes, aDoes, ok = s.clash(b, a)
		return aDoes, bDoes, ok
	}
	if a.Kind >= claim.Line { // This may take a regular expression.
		s.solver.Steps -= stepsOfComparison
	}
	if !conflicts(a, b) {
		return "", "", false
	}
	if a.Kind == claim.Setting {
		return a.does(a.Object), b.does(a.Object), true
	}
	if a.Kind == claim.Record {
		return a.does(a.Files.Path), b.does(b.Files.Path), true
	}
	s.solver.Steps -= stepsOfComparison
	these, those := a.Files, b.Files
	if b.Kind == claim.Content { // A copy and a link fight for the name itself.
		these.Types, those.Types = nil, nil
	}
	for _, object := range s.common(these, those) {
		switch a.Kind {
		case claim.Access:
			if aDoes, bDoes, ok = s.accessClash(a, b, object); ok {
				return aDoes, bDoes, true
			}
		case claim.Line:
			line := "the line " + strconv.Quote(page.Clip(a.Value, 80))
			return a.does(line + " to " + object.path), b.does(line + " in " + object.path), true
		case claim.LineRemoval:
			return a.does("the line " + strconv.Quote(page.Clip(b.Value, 80)) + " in " + object.path), b.does(object.path), true
		default:
			return a.does(object.path), b.does(object.path), true
		}
	}
	return "", "", false
}

// conflicts is true if two claims, in the order of their kinds, would fight over an object that they shared.
func conflicts(a, b *ruleClaim) bool {
	switch {
	case a.Kind == claim.Line:
		return (!b.Yields || a.order < b.order) && b.Removes(a.Value)
	case b.Kind == claim.RecordLine:
		return a.Removes(b.Value)
	case a.Kind == claim.Record:
		return a.Record.Contradicts(b.Record)
	case a.Kind == claim.Access:
		return a.entry != b.entry && (a.Wanted.Clash(b.Wanted, false) != "" || a.Wanted.Clash(b.Wanted, true) != "")
	case a.Kind == b.Kind:
		return a.Value != b.Value
	case a.Kind == claim.Creation: // To create a file, and to tidy it once it has lain unused, is no conflict.
		return !b.Yields
	case b.Kind == claim.Edit:
		return !a.Yields
	case b.Kind == claim.Purge:
		return a.entry != b.entry && (a.Value != b.Value || a.Files.Path != b.Files.Path)
	}
	return true
}

func (s *search) accessClash(a, b *ruleClaim, object sample) (aDoes, bDoes string, ok bool) {
	folder := slices.Equal(object.types, []safefs.Type{safefs.Folder}) || object.types == nil && s.isFolder(object.path)
	option := a.Wanted.Clash(b.Wanted, folder)
	gives := func(k *ruleClaim) string {
		var text string
		for _, o := range k.entry.Rule.Options {
			if o.Name == option {
				text = o.Value.Text
			}
		}
		return fmt.Sprintf("gives %s the %s %s", object.path, option, text)
	}
	return gives(a), gives(b), option != ""
}

func (k *ruleClaim) does(object string) string { return fmt.Sprintf(k.Does, object) }
