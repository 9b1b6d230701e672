package conflict

import (
	"path"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/analysis/logic"
)

// shelves sort claims so that each meets only those that it could fight.
type shelves map[label]*shelf

// label names the claims of one kind at one anchor, or about one Object.
type label struct {
	kind claim.Kind
	at   string
	// wide is true for the shelf that has only those which reach down.
	wide bool
}

type shelf struct {
	bundles    []*bundle
	byLikeness map[string]*bundle
	// when holds if any of the claims is made, leaving out the recent ones.
	when   *logic.Formula
	recent []*stake
}

// bundle is the claims of a shelf that are sure to agree, so that a thousand alike cost one comparison.
type bundle struct {
	likeness string
	stakes   []*stake
}

func (all shelves) put(k *stake) {
	labels := []label{{k.Kind, k.anchor(), false}}
	if reachesDown(k.Files) {
		labels = append(labels, label{k.Kind, k.anchor(), true})
	}
	likeness := k.likeness()
	for _, l := range labels {
		s := all[l]
		if s == nil {
			s = &shelf{byLikeness: map[string]*bundle{}, when: logic.Constant(false)}
			all[l] = s
		}
		b := s.byLikeness[likeness]
		if b == nil {
			b = &bundle{likeness: likeness}
			s.byLikeness[likeness], s.bundles = b, append(s.bundles, b)
		}
		b.stakes, s.recent = append(b.stakes, k), append(s.recent, k)
	}
}

// rivalsOf returns the shelves at a claim's anchor, and those above that reach down.
func (all shelves) rivalsOf(k *stake) []*shelf {
	var found []*shelf
	for _, kind := range opponents(k.Kind) {
		for l := (label{kind, k.anchor(), false}); ; l.at, l.wide = path.Dir(l.at), true {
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

func (s *shelf) anyApplies(c *classes) *logic.Formula {
	for _, k := range s.recent {
		s.when = logic.Or(s.when, k.condition(c).Unnamed())
	}
	s.recent = nil
	return s.when
}
