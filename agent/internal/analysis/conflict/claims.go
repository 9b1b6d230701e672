package conflict

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

// ruleClaim is a claim of one rule.
type ruleClaim struct {
	claim.Claim
	entry *policy.Entry
	// order counts the claims, those of one section as they are carried out.
	order int
	// when holds if the claim is made. It is worked out when first needed.
	when *logic.Formula
}

func (s *search) gather(o *policy.Outline) []*ruleClaim {
	var claims []*ruleClaim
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
			claims = append(claims, &ruleClaim{Claim: c, entry: entry, order: len(claims)})
		}
	}
	return claims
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

func (k *ruleClaim) anchor() string {
	if k.Object != "" {
		return k.Object
	}
	return anchor(k.Files.Path)
}

// groupKey is the same for claims that cannot fight each other.
func (k *ruleClaim) groupKey() string {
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

// conditionKey are all that decides when a rule applies.
type conditionKey struct {
	guard, section, partOf string
	// imported is nil for a file that is always read.
	imported *logic.Formula
}

// condition is one and the same formula for the rules of one guard, so that answers about it can be kept.
func (k *ruleClaim) condition(c *classes) *logic.Formula {
	if k.when != nil {
		return k.when
	}
	e := k.entry
	if inner, ok := e.Inner[k.Place]; ok {
		k.when = c.applies(e, logic.And(e.Guard.Formula, inner.Formula), c.now)
		return k.when
	}
	key := conditionKey{guard: e.Guard.Text, section: e.Rule.Section.Name, partOf: e.PartOf}
	if !e.Imported.Is(true) {
		key.imported = e.Imported
	}
	if c.conditions[key] == nil {
		c.conditions[key] = c.applies(e, e.Guard.Formula, c.now)
	}
	k.when = c.conditions[key]
	for _, class := range k.Unless {
		k.when = logic.And(k.when, logic.Not(c.now(keyOf(class), true)))
	}
	return k.when
}

// claimIndex sorts claims into buckets, so that each is compared only with those that it could fight.
type claimIndex map[bucketKey]*bucket

// bucketKey names the claims of one kind at one anchor, or about one Object.
type bucketKey struct {
	kind claim.Kind
	at   string
	// wide is true for the bucket that has only those which reach down.
	wide bool
}

type bucket struct {
	bundles    []*claimGroup
	byLikeness map[string]*claimGroup
	// when holds if any of the claims is made, leaving out the recent ones.
	when   *logic.Formula
	recent []*ruleClaim
}

// claimGroup is the claims of a bucket that are sure to agree, so that a thousand alike cost one comparison.
type claimGroup struct {
	key    string
	claims []*ruleClaim
}

func (all claimIndex) put(k *ruleClaim) {
	labels := []bucketKey{{k.Kind, k.anchor(), false}}
	if reachesDown(k.Files) {
		labels = append(labels, bucketKey{k.Kind, k.anchor(), true})
	}
	key := k.groupKey()
	for _, l := range labels {
		s := all[l]
		if s == nil {
			s = &bucket{byLikeness: map[string]*claimGroup{}, when: logic.Constant(false)}
			all[l] = s
		}
		b := s.byLikeness[key]
		if b == nil {
			b = &claimGroup{key: key}
			s.byLikeness[key], s.bundles = b, append(s.bundles, b)
		}
		b.claims, s.recent = append(b.claims, k), append(s.recent, k)
	}
}

// candidatesFor returns the buckets at a claim's anchor, and those above that reach down.
func (all claimIndex) candidatesFor(k *ruleClaim) []*bucket {
	var found []*bucket
	for _, kind := range conflictingKinds(k.Kind) {
		for l := (bucketKey{kind, k.anchor(), false}); ; l.at, l.wide = path.Dir(l.at), true {
			if all[l] != nil {
				found = append(found, all[l])
			}
			if k.Object != "" || l.at == "/" {
				break
			}
		}
	}
	return found
}

func (s *bucket) anyApplies(c *classes) *logic.Formula {
	for _, k := range s.recent {
		s.when = logic.Or(s.when, k.condition(c).Unnamed())
	}
	s.recent = nil
	return s.when
}
