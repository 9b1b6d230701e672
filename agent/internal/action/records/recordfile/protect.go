package recordfile

import "slices"

// Breaks returns the first protection that forbids going from one content to the other.
func (f *Format) Breaks(before, after string, protections []Claim) (Claim, bool) {
	old, changed := f.parse(before), f.parse(after)
	for _, c := range protections {
		if slices.ContainsFunc(c.parts(), func(part Claim) bool { return part.brokenBy(&old, &changed) }) {
			return c, true
		}
	}
	return Claim{}, false
}

func (c Claim) brokenBy(old, changed *document) bool {
	had, has := old.concerning(c), changed.concerning(c)
	same := slices.EqualFunc(had, has, func(a, b record) bool { return slices.Equal(a.values, b.values) })
	asProtected := c.record.spans != nil && len(has) > 0 && !slices.ContainsFunc(has, func(r record) bool { return !c.covers(r) })
	if !same && !asProtected {
		return true
	} else if !c.guarded {
		return false
	}
	before, after := old.concerning(c.wholeKey()), changed.concerning(c.wholeKey())
	if len(before) == 0 && len(after) > 0 && len(has) == 0 { // The first line of a key ends its default, as with Port 22.
		return true
	}
	return slices.ContainsFunc(after, func(r record) bool {
		return c.excludes(r) && !slices.ContainsFunc(before, func(old record) bool { return slices.Equal(old.key, r.key) })
	})
}

// wholeKey concerns every value of a key that repeats.
func (c Claim) wholeKey() Claim { return Claim{record: record{key: c.record.key[:1]}} }

// Stray is a record that has a protected key, and other values.
type Stray struct {
	// Line counts from 1.
	Line       int
	Protection Claim
}

// Strays finds the records that differ from their protections already.
func (f *Format) Strays(content string, protections []Claim) []Stray {
	var strays []Stray
	d := f.parse(content)
	for _, c := range protections {
		// Where a key repeats, other values are astray only in the protected one's absence.
		absent := c.guarded && slices.ContainsFunc(c.parts(), func(part Claim) bool { return len(d.concerning(part)) == 0 })
		for i, l := range d.lines {
			if l.key == nil || l.key[0] != c.Bucket() {
				continue
			}
			if r, _ := d.read(l.text); absent || r.words == nil && c.concerns(r) && !c.covers(r) {
				strays = append(strays, Stray{i + 1, c})
			}
		}
	}
	return strays
}

// concerning returns the records with a claim's key, by key and then in the file's order.
func (d *document) concerning(c Claim) []record {
	var records []record
	for _, l := range d.lines {
		if l.key == nil || l.key[0] != c.Bucket() {
			continue
		}
		r, _ := d.read(l.text)
		records = append(records, slices.DeleteFunc(r.parts(), func(part record) bool { return !c.concerns(part) })...)
	}
	slices.SortStableFunc(records, func(a, b record) int { return slices.Compare(a.key, b.key) })
	return records
}
