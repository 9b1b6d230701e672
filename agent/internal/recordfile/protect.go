package recordfile

import "slices"

// Breaks returns the first protection that forbids going from one content to the other.
func (f *Format) Breaks(before, after string, protections []Claim) (Claim, bool) {
	old, changed := f.parse(before), f.parse(after)
	for _, c := range protections {
		had, has := old.concerning(c), changed.concerning(c)
		same := slices.EqualFunc(had, has, func(a, b record) bool { return slices.Equal(a.values, b.values) })
		asProtected := c.record.spans != nil && len(has) > 0 && !slices.ContainsFunc(has, func(r record) bool { return !c.covers(r) })
		if !same && !asProtected {
			return c, true
		}
	}
	return Claim{}, false
}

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
		for i, l := range d.lines {
			if !c.concerns(record{key: l.key}) {
				continue
			}
			if r, _ := d.read(l.text); !c.covers(r) {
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
		if c.concerns(record{key: l.key}) {
			r, _ := d.read(l.text)
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b record) int { return slices.Compare(a.key, b.key) })
	return records
}
