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
	case d.nested:
		slices.SortFunc(records, byKey)
		for _, r := range records {
			d.addNested(r)
		}
	default:
		d.merge(d.block(-1), records...)
	}
}

// addNested puts a path after those above it, and before those below it.
func (d *document) addNested(r line) {
	parent := d.lastIndex(func(l line) bool { return isAbove(l, r) })
	child := slices.IndexFunc(d.lines[parent+1:], func(l line) bool { return isAbove(r, l) })
	if start, found := d.findBlock(parent); child >= 0 && (!found || parent+1+child < start) {
		d.lines = slices.Insert(d.lines, parent+1+child, r)
		return
	}
	d.merge(d.block(parent), r)
}

func isAbove(upper, lower line) bool {
	return upper.key != nil && lower.key != nil && strings.HasPrefix(lower.key[0], strings.TrimSuffix(upper.key[0], "/")+"/")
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
	slices.SortStableFunc(d.lines[start:d.endOfRun(start)], byKey)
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
