package editfiles

import (
	"slices"
	"strings"
)

const byteOrderMark = "\ufeff"

// line is one line of a file. end is "\n", "\r\n", or empty for a last line that has none.
type line struct{ text, end string }

// document is a file as lines. Whatever no edit touches is written back byte for byte.
type document struct {
	mark  string
	lines []line
	// newline ends the lines that are added.
	newline string
	// at is the current line, or len(lines) if there is none. It stays with its line as others come and go.
	at int
}

func parseDocument(content string) document {
	d := document{newline: "\n", lines: make([]line, 0, strings.Count(content, "\n")+2)}
	if rest, ok := strings.CutPrefix(content, byteOrderMark); ok {
		d.mark, content = byteOrderMark, rest
	}
	for whole := range strings.Lines(content) {
		text, ended := strings.CutSuffix(whole, "\n")
		if ended {
			text = strings.TrimSuffix(text, "\r")
		}
		d.lines = append(d.lines, line{text, whole[len(text):]})
	}
	if len(d.lines) > 0 && d.lines[0].end != "" {
		d.newline = d.lines[0].end
	}
	return d
}

func (d *document) String() string {
	size := len(d.mark)
	for _, l := range d.lines {
		size += len(l.text) + len(d.newline)
	}
	var out strings.Builder
	out.Grow(size)
	out.WriteString(d.mark)
	for i, l := range d.lines {
		out.WriteString(l.text)
		out.WriteString(l.end)
		if l.end == "" && i < len(d.lines)-1 {
			out.WriteString(d.newline)
		}
	}
	return out.String()
}

// splitLines cuts an argument that spans lines. Even an empty one is a line.
func splitLines(text string) []string {
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
}

func (d *document) hasCurrent() bool { return d.at < len(d.lines) }

// find returns the first line from start up to end that matches, or -1.
func (d *document) find(start, end int, matches matcher) int {
	for i := start; i < end; i++ {
		if matches(d.lines[i].text) {
			return i
		}
	}
	return -1
}

func (d *document) any(matches matcher) bool { return d.find(0, len(d.lines), matches) >= 0 }

// has is true if the texts stand in the file one after another.
func (d *document) has(texts []string) bool {
	for i := range len(d.lines) - len(texts) + 1 {
		if slices.EqualFunc(d.lines[i:i+len(texts)], texts, func(l line, text string) bool { return l.text == text }) {
			return true
		}
	}
	return false
}

// insert puts texts before line i.
func (d *document) insert(i int, texts []string) {
	added := make([]line, len(texts))
	for n, text := range texts {
		added[n] = line{text, d.newline}
	}
	d.lines = slices.Insert(d.lines, i, added...)
	if i <= d.at {
		d.at += len(texts)
	}
}

func (d *document) append(texts []string) { d.insert(len(d.lines), texts) }

// rewrite puts change's result in place of each line from start up to end. It may span lines.
func (d *document) rewrite(start, end int, change func(string) string) {
	for i := start; i < end; i++ {
		text := change(d.lines[i].text)
		if !strings.Contains(text, "\n") {
			d.lines[i].text = text
			continue
		}
		texts := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
		added := len(texts) - 1
		d.lines[i].text = texts[added]
		d.insert(i, texts[:added])
		i, end = i+added, end+added
	}
}

// remove deletes the matching lines from start up to end. If the current line goes, the next becomes current.
func (d *document) remove(start, end int, matches matcher) {
	kept, at := d.lines[:0], d.at
	for i, l := range d.lines {
		if i < start || i >= end || !matches(l.text) {
			kept = append(kept, l)
		} else if i < d.at {
			at--
		}
	}
	d.lines, d.at = kept, at
}
