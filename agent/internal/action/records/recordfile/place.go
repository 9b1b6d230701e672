package recordfile

import (
	"slices"
	"strings"
)

// add places new records. A place is never found from records with other keys, which another rule
// may retract sooner or later, but from comments and blank lines, which no rule touches. That is
// why the order of the rules does not show in the file.
func (d *document) add(records []line) {
	switch {
	case len(records) == 0:
	case d.order == appended:
		slices.SortFunc(records, byKey)
		d.lines = append(d.lines, records...)
	case d.order == sorted:
		d.merge(d.lastIndex(func(l line) bool { return l.key == nil })+1, records...)
	case d.precedes != nil:
		slices.SortFunc(records, byKey)
		for _, r := range records {
			d.addInOrder(r)
		}
	default:
		d.merge(d.block(-1), records...)
	}
}

// addInOrder puts a record after those that must precede it, and before those that must follow it.
func (d *document) addInOrder(r line) {
	parent := d.lastIndex(func(l line) bool { return d.mustPrecede(l, r) })
	child := slices.IndexFunc(d.lines[parent+1:], func(l line) bool { return d.mustPrecede(r, l) })
	if start, found := d.findBlock(parent); child >= 0 && (!found || parent+1+child < start) {
		d.lines = slices.Insert(d.lines, parent+1+child, r)
		return
	}
	d.merge(d.block(parent), r)
}

func (f *Format) mustPrecede(a, b line) bool {
	return a.key != nil && b.key != nil && f.precedes(a.record(), b.record())
}

// reorder moves each asserted record that a later line would undo. If no order suits them all, none moves.
func (d *document) reorder(claims map[string][]Claim) (moved bool) {
	if d.precedes == nil {
		return false
	}
	original := slices.Clone(d.lines)
	for moves := range 4*len(claims) + 1 {
		i, _ := d.misplaced(claims)
		if i < 0 {
			return moves > 0
		}
		l := d.lines[i]
		d.lines = slices.Delete(d.lines, i, i+1)
		d.addInOrder(l)
	}
	d.lines = original
	return false
}

// misplaced returns the index of the first asserted record that a later line undoes, and that line's, or -1.
func (d *document) misplaced(claims map[string][]Claim) (record, undoer int) {
	for i, l := range d.lines {
		if l.key == nil || !slices.ContainsFunc(claims[l.key[0]], func(c Claim) bool { return c.asserts(l.record()) }) {
			continue
		}
		undoes := func(later line) bool { return later.key != nil && d.undoes(later.record(), l.record()) }
		if j := slices.IndexFunc(d.lines[i+1:], undoes); j >= 0 {
			return i, i + 1 + j
		}
	}
	return -1, -1
}

// findBlock returns where the records start in the first block that reaches beyond line after.
func (d *document) findBlock(after int) (start int, found bool) {
	begins := d.comments[0] + blockBegins
	for i, l := range d.lines {
		if l.text == begins && d.endOfRun(i+1) > after {
			return i + 1, true
		}
	}
	return 0, false
}

// block is findBlock, but makes one if there is none.
func (d *document) block(after int) int {
	if start, found := d.findBlock(after); found {
		return start
	}
	at := len(d.lines)
	// The comments just above the tail are likely to be about it.
	if blank := d.lastIndex(func(l line) bool { return strings.Trim(l.text, blanks) == "" }); d.tail != "" && blank >= 0 {
		at = blank
	}
	d.lines = slices.Insert(d.lines, at, line{text: d.comments[0] + blockBegins, end: d.newline}, line{text: d.comments[0] + blockEnds, end: d.newline})
	return at + 1
}

// merge adds to the unbroken run of records that begins at start, and sorts it.
func (d *document) merge(start int, records ...line) {
	d.lines = slices.Insert(d.lines, start, records...)
	run := d.lines[start:d.endOfRun(start)]
	if slices.SortStableFunc(run, byKey); d.precedes != nil {
		copy(run, d.inOrder(run))
	}
}

// inOrder brings forward the records that must precede others.
func (f *Format) inOrder(lines []line) []line {
	ordered, reached := make([]line, 0, len(lines)), make([]bool, len(lines))
	var place func(i int)
	place = func(i int) {
		reached[i] = true
		for j := range lines {
			if !reached[j] && f.mustPrecede(lines[j], lines[i]) {
				place(j)
			}
		}
		ordered = append(ordered, lines[i])
	}
	for i := range lines {
		if !reached[i] {
			place(i)
		}
	}
	return ordered
}

func (d *document) endOfRun(start int) int {
	for start < len(d.lines) && d.lines[start].key != nil {
		start++
	}
	return start
}

func (d *document) lastIndex(matches func(line) bool) int {
	for i, l := range slices.Backward(d.lines) {
		if matches(l) {
			return i
		}
	}
	return -1
}

func byKey(a, b line) int { return slices.Compare(a.key, b.key) }
