package conflict

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"homeostat/agent/internal/claim"
	"homeostat/agent/internal/logic"
	"homeostat/agent/internal/policy"
	"homeostat/agent/internal/rule"
)

// stake is a claim of one rule.
type stake struct {
	claim.Claim
	entry *policy.Entry
	// when holds if the claim is made. It is worked out when first needed.
	when *logic.Formula
}

// shelf holds the claims of one kind at one anchor, or about one Object.
type shelf struct {
	kind claim.Kind
	at   string
	// wide is true for the shelf that has only those which reach down.
	wide bool
}

// bundle is the claims of a shelf that are sure to agree, so that a thousand alike cost one comparison.
type bundle struct {
	likeness string
	stakes   []*stake
}

// findFights compares each claim with those that share its path or lie above it.
func (s *search) findFights(c *classes) {
	stakes := s.gather(c.outline)
	// With those higher up first, a claim need only look at its own anchor and above.
	slices.SortStableFunc(stakes, func(a, b *stake) int { return len(a.anchor()) - len(b.anchor()) })
	shelves := map[shelf][]*bundle{}
	bundles := map[shelf]map[string]*bundle{}
	put := func(on shelf, k *stake) {
		if bundles[on] == nil {
			bundles[on] = map[string]*bundle{}
		}
		likeness := k.likeness()
		if bundles[on][likeness] == nil {
			bundles[on][likeness] = &bundle{likeness: likeness}
			shelves[on] = append(shelves[on], bundles[on][likeness])
		}
		bundles[on][likeness].stakes = append(bundles[on][likeness].stakes, k)
	}
	for _, k := range stakes {
		if s.solver.Steps <= 0 || len(s.report.Fights) >= maxFindings {
			s.unfinished = cmp.Or(s.unfinished, k.Place)
			return
		}
		for _, on := range k.shelvesToSearch() {
			s.challenge(c, k, shelves[on])
		}
		put(shelf{k.Kind, k.anchor(), false}, k)
		if reachesDown(k.Files) {
			put(shelf{k.Kind, k.anchor(), true}, k)
		}
	}
}

func (s *search) gather(o *policy.Outline) []*stake {
	var stakes []*stake
	for i := range o.Entries {
		entry := &o.Entries[i]
		claimer, ok := entry.Action.(claim.Claimer)
		if !ok || entry.Guard.Formula == nil || isUncertain(entry.Rule) {
			continue
		}
		for _, c := range claimer.Claims(s.isFolder) {
			inner, guarded := entry.Inner[c.Place]
			if guarded && inner.Formula == nil || c.Kind == claim.Access && !c.Wanted.Asks() || c.Object == "" && !path.IsAbs(c.Files.Path) {
				continue
			}
			c.Place = cmp.Or(c.Place, entry.Rule.Place)
			stakes = append(stakes, &stake{Claim: c, entry: entry})
		}
	}
	return stakes
}

// isUncertain is true of a rule that a value from the run, or an undefined one, may turn into another.
func isUncertain(r rule.Rule) bool {
	unknown := func(v rule.Value) bool {
		return v.Pending || slices.ContainsFunc(v.Gaps, func(g rule.Gap) bool { return g.Undefined })
	}
	return unknown(r.Subject) || unknown(r.Target) ||
		slices.ContainsFunc(r.Options, func(o rule.Option) bool {
			return unknown(o.Value) && !slices.Contains([]string{"define", "elsedefine", "validate", "check", "repository"}, o.Name)
		}) ||
		slices.ContainsFunc(r.Edits, func(e rule.Edit) bool {
			return slices.Contains([]string{"Recurse", "Include", "Exclude", "Ignore"}, e.Command) && unknown(e.Arguments[0])
		})
}

func (k *stake) anchor() string {
	if k.Object != "" {
		return k.Object
	}
	return anchor(k.Files.Path)
}

// likeness is the same for claims that cannot fight each other.
func (k *stake) likeness() string {
	if k.Kind != claim.Access {
		return k.Value
	}
	var asked strings.Builder
	for _, o := range k.entry.Rule.Options {
		if o.Name == "mode" || o.Name == "owner" || o.Name == "group" || o.Name == "rxdirs" {
			asked.WriteString(o.Name + "=" + o.Value.Text + " ")
		}
	}
	return asked.String()
}

func (k *stake) shelvesToSearch() []shelf {
	var all []shelf
	for _, kind := range opponents(k.Kind) {
		at := k.anchor()
		all = append(all, shelf{kind, at, false})
		for k.Object == "" && at != "/" {
			at = path.Dir(at)
			all = append(all, shelf{kind, at, true})
		}
	}
	return all
}

// challenge reports the first claim of a shelf that k fights. One is enough to show where to look.
func (s *search) challenge(c *classes, k *stake, bundles []*bundle) {
	likeness := k.likeness()
	for _, b := range bundles {
		if b.stakes[0].Kind == k.Kind && b.likeness == likeness {
			continue
		}
		for _, other := range b.stakes {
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

func (s *search) fight(c *classes, a, b *stake) bool {
	// This host's values say nothing about a rule for other hosts.
	if a.entry.Local && b.entry.Foreign || a.entry.Foreign && b.entry.Local {
		return false
	}
	if comparePlaces(a.Place, b.Place) > 0 {
		a, b = b, a
	}
	// Whichever test is likely to fail, and cheap, comes first.
	if a.Kind != b.Kind && !opposedEitherWay(a, b) {
		return false
	}
	answer, witness := s.solver.Solve(logic.And(a.condition(c), b.condition(c)))
	if answer == logic.Impossible {
		return false
	}
	aDoes, bDoes, ok := s.clash(a, b)
	switch pair := [2]rule.Place{a.entry.Rule.Place, b.entry.Rule.Place}; {
	case !ok:
		return false
	case answer == logic.TooHard:
		s.unfinished = cmp.Or(s.unfinished, b.Place)
		return false
	case a.Kind == claim.Line || b.Kind == claim.Line || a.Kind == claim.Record || !s.reported[pair]:
		s.reported[pair] = true
		s.report.Fights = append(s.report.Fights, Fight{Side{a.Place, aDoes}, Side{b.Place, bDoes}, witness})
	}
	return true
}

func opposedEitherWay(a, b *stake) bool {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	return opposed(a, b)
}

func (k *stake) condition(c *classes) *logic.Formula {
	if k.when != nil {
		return k.when
	}
	guard := k.entry.Guard.Formula
	if inner, ok := k.entry.Inner[k.Place]; ok {
		guard = logic.And(guard, inner.Formula)
	}
	k.when = c.applies(k.entry, guard, c.now)
	for _, class := range k.Unless {
		k.when = logic.And(k.when, logic.Not(c.now(keyOf(class), true)))
	}
	return k.when
}
