package recordfile

import (
	"slices"
	"strings"
)

const (
	byteOrderMark = "\ufeff"

	// These follow the format's comment sign. Files on hosts hold them, so they must never change.
	blockBegins = " BEGIN records added by envagent, sorted"
	blockEnds   = " END records added by envagent"
)

// line is a line of a file. key is nil unless it is a record.
type line struct {
	text, end string
	key       []string
	// values is kept only for a format in which order matters.
	values []string
}

func (l line) record() record { return record{key: l.key, values: l.values} }

// document is a file whose lines are written back byte for byte.
type document struct {
	*Format
	mark  string
	lines []line
	// tail is the part from Until on.
	tail    string
	newline string
}

func (f *Format) parse(content string) document {
	d := document{Format: f, newline: "\n", lines: make([]line, 0, strings.Count(content, "\n")+1)}
	if rest, ok := strings.CutPrefix(content, byteOrderMark); ok {
		d.mark, content = byteOrderMark, rest
	}
	if first, _, ended := strings.Cut(content, "\n"); ended && strings.HasSuffix(first, "\r") {
		d.newline = "\r\n"
	}
	for whole := range strings.Lines(content) {
		l := line{text: strings.TrimSuffix(strings.TrimSuffix(whole, "\n"), "\r")}
		if f.until != nil && f.until.MatchString(l.text) {
			d.tail = content
			break
		}
		if l.end = whole[len(l.text):]; !strings.HasSuffix(l.end, "\n") {
			l.end = d.newline
		}
		if r, ok := f.read(l.text); ok {
			if l.key = r.key; f.precedes != nil {
				l.values = r.values
			}
		}
		d.lines, content = append(d.lines, l), content[len(whole):]
	}
	return d
}

func (d *document) String() string {
	var out strings.Builder
	out.WriteString(d.mark)
	for _, l := range d.lines {
		out.WriteString(l.text)
		out.WriteString(l.end)
	}
	out.WriteString(d.tail)
	return out.String()
}

// Apply carries out assertions and retractions, of which no two contradict each other. If they all
// hold already, it returns content as it is.
func (f *Format) Apply(content string, claims []Claim) string {
	d, changed := f.parse(content), false
	byBucket := bucketed(claims)
	present := map[string]bool{}
	kept := d.lines[:0]
	for _, l := range d.lines {
		text, stays := l.text, true
		if l.key != nil && byBucket[l.key[0]] != nil {
			text, stays = f.revise(l.text, byBucket[l.key[0]], present)
		}
		if stays && text != l.text {
			l, changed = d.lineOf(text, l.end), true
		}
		if changed = changed || !stays; stays {
			kept = append(kept, l)
		}
	}
	d.lines = kept
	missing := d.missing(claims, present)
	d.add(missing)
	if moved := d.reorder(byBucket); !moved && missing == nil && !changed {
		return content
	}
	return d.String()
}

// bucketed sorts the parts of claims by the first part of their key.
func bucketed(claims []Claim) map[string][]Claim {
	byBucket := map[string][]Claim{}
	for _, c := range claims {
		byBucket[c.Bucket()] = append(byBucket[c.Bucket()], c.parts()...)
	}
	return byBucket
}

func (d *document) lineOf(text, end string) line {
	r, _ := d.read(text)
	return line{text, end, r.key, r.values}
}

// missing returns a line for each assertion that is not present. That of a list has only the missing words.
func (d *document) missing(claims []Claim, present map[string]bool) []line {
	var lines []line
	for _, c := range claims {
		if c.Verb != Assert {
			continue
		}
		var needed bool
		text := c.record.line
		if c.record.words != nil {
			text, needed = c.record.without(func(word record) bool { return !firstWith(word, present) })
		} else {
			needed = !present[c.record.id(c.record.name)] && (c.record.name != c.Bucket() || !present[c.record.id("")])
			firstWith(c.record, present)
		}
		if needed {
			lines = append(lines, d.lineOf(text, d.newline))
		}
	}
	return lines
}

// revise returns what becomes of one record. present collects the asserted keys that have been seen.
func (f *Format) revise(text string, claims []Claim, present map[string]bool) (revised string, stays bool) {
	r, _ := f.read(text)
	retracted := func(r record) bool {
		return slices.ContainsFunc(claims, func(c Claim) bool { return c.Verb == Retract && c.covers(r) })
	}
	if r.words != nil {
		for _, word := range r.words {
			firstWith(word, present)
		}
		return r.without(retracted)
	}
	if i := slices.IndexFunc(claims, func(c Claim) bool { return c.asserts(r) }); i >= 0 {
		if !slices.Equal(r.values, claims[i].record.values) {
			text = f.reworded(r, claims[i].record)
		}
		return text, firstWith(r, present)
	}
	return text, !retracted(r)
}

func (c Claim) asserts(r record) bool { return c.Verb == Assert && c.concerns(r) }

// Displaces reports whether Apply would change or remove a line.
func (f *Format) Displaces(line string, claims []Claim) bool {
	r, ok := f.read(line)
	if !ok {
		return false
	}
	revised, stays := f.revise(line, bucketed(claims)[r.key[0]], map[string]bool{})
	return !stays || revised != line
}

// firstWith notes a record, and reports whether it is the first with its key under its name.
//
// An alias meets an assertion under the main name, but not the other way round: to older versions of a program, what
// is an alias today may be a setting of its own.
func firstWith(r record, seen map[string]bool) bool {
	first := !seen[r.id(r.name)]
	seen[r.id(r.name)], seen[r.id("")] = true, true
	return first
}

// id stands for the record's key under one of its names, or under any for "".
func (r record) id(name string) string { return name + "\n" + strings.Join(r.key, "\n") }
