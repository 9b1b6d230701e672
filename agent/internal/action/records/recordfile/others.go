package recordfile

import "slices"

// Others is what a rule says of the other values of the keys that it asserts.
type Others string

// The zero Others leaves it to the format.
const (
	KeepOthers   Others = "keep"
	RemoveOthers Others = "remove"
)

// TakesOthers is false for a format in which no key can repeat.
func (f *Format) TakesOthers() bool { return f.generic || f.repeats != nil }

// LetRepeat makes the key of a record one that repeats, unless the format knows better. Call it before Claim.
func (f *Format) LetRepeat(text string) {
	if r, ok := f.read(text); ok && f.generic && !slices.Contains(f.repeats, r.key[0]) {
		f.repeats = append(f.repeats, r.key[0])
	}
}

// Accumulates is true for a claim whose key lets in, or keeps out, all the values that it has anywhere.
func (c Claim) Accumulates() bool { return c.guarded }

// Together returns the claims of one rule, each aware of the values that the rest name. With RemoveOthers, a retraction
// of all other values follows for each asserted key that repeats.
func (f *Format) Together(claims []Claim, others Others) []Claim {
	named := map[string][]string{}
	for _, c := range claims {
		for _, part := range c.parts() {
			if key := part.record.key; c.Verb != Retract && len(key) > len(f.key) && slices.Contains(f.repeats, key[0]) {
				named[key[0]] = append(named[key[0]], key[len(key)-1])
			}
		}
	}
	all, retracted := slices.Clone(claims), map[string]bool{}
	for i, c := range claims {
		switch key := c.Bucket(); {
		case c.Verb == Protect && c.guarded:
			all[i].spared = named[key]
		case c.Verb == Assert && others == RemoveOthers && named[key] != nil && !retracted[key]:
			whole := record{key: c.record.key[:len(f.key)]}
			all, retracted[key] = append(all, Claim{Verb: Retract, Text: c.record.field(f.key[0]), record: whole, spared: named[key]}), true
		}
	}
	return all
}
