package conflict

import (
	"path"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/analysis/logic"
)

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
