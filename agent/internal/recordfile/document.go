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
}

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
			l.key = r.key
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
	byBucket := map[string][]Claim{}
	for _, c := range claims {
		byBucket[c.Bucket()] = append(byBucket[c.Bucket()], c)
	}
	present := map[string]bool{}
	kept := d.lines[:0]
	for _, l := range d.lines {
		text, stays := l.text, true
		if l.key != nil && byBucket[l.key[0]] != nil {
			text, stays = f.revise(l.text, byBucket[l.key[0]], present)
		}
		changed = changed || !stays || text != l.text
		if l.text = text; stays {
			kept = append(kept, l)
		}
	}
	d.lines = kept
	var missing []line
	for _, c := range claims {
		if c.Verb == Assert && firstWith(c.record.key, present) {
			missing = append(missing, line{c.record.line, d.newline, c.record.key})
		}
	}
	if missing == nil && !changed {
		return content
	}
	d.add(missing)
	return d.String()
}

// revise returns what becomes of one record. present collects the asserted keys that have been seen.
func (f *Format) revise(text string, claims []Claim, present map[string]bool) (revised string, stays bool) {
	r, _ := f.read(text)
	if i := slices.IndexFunc(claims, func(c Claim) bool { return c.Verb == Assert && c.concerns(r) }); i >= 0 {
		if !slices.Equal(r.values, claims[i].record.values) {
			text = f.reworded(r, claims[i].record)
		}
		return text, firstWith(r.key, present)
	}
	return text, !slices.ContainsFunc(claims, func(c Claim) bool { return c.Verb == Retract && c.covers(r) })
}

// Displaces reports whether Apply would change or remove a line.
func (f *Format) Displaces(line string, claims []Claim) bool {
	if _, ok := f.read(line); !ok {
		return false
	}
	revised, stays := f.revise(line, claims, map[string]bool{})
	return !stays || revised != line
}

func firstWith(key []string, seen map[string]bool) bool {
	joined := strings.Join(key, "\n")
	defer func() { seen[joined] = true }()
	return !seen[joined]
}
