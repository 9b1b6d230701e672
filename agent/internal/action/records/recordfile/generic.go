package recordfile

import (
	"fmt"
	"slices"
	"strings"
)

func keyValue() *Format {
	f := declared(Declaration{"Record": "<key>=<value:text>", "InlineComments": "true"})
	f.alias = func(key string) string { // Such files are often read by a shell.
		if words := strings.Fields(key); len(words) == 2 && words[0] == "export" {
			return words[1]
		}
		return key
	}
	f.judge = func(change Change) ([]Finding, error) { return f.judgeLayout(change, false), nil }
	return f
}

func keyword() *Format {
	f := declared(Declaration{"Record": "<key> <value:text>", "InlineComments": "true"})
	f.judge = func(change Change) ([]Finding, error) { return f.judgeLayout(change, change.Others == ""), nil }
	return f
}

// position is what the lines above a line make of it.
type position struct {
	// section is the index of the last line such as "[main]", or -1.
	section int
	// continues is true if the next line belongs to this one, and continued if this one belongs to the last.
	continues, continued bool
}

func (d *document) positions() []position {
	positions := make([]position, len(d.lines))
	section, quote, continued := -1, "", false
	for i, l := range d.lines {
		text := strings.Trim(l.text[:d.commentAt(l.text)], blanks)
		switch {
		case quote != "":
			if text = ""; closes(l.text, quote) {
				quote = ""
			}
		case !continued && strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"):
			section = i
		case l.key != nil:
			quote = d.openQuote(i)
		}
		positions[i] = position{section, quote != "" || strings.HasSuffix(text, `\`), continued}
		continued = positions[i].continues
	}
	return positions
}

// openQuote returns the quote that begins a record's value, if only a later line closes it.
func (d *document) openQuote(i int) string {
	r, _ := d.read(d.lines[i].text)
	value := r.field(1)
	for _, quote := range []string{`"`, "'"} {
		if rest, opens := strings.CutPrefix(value, quote); opens && !closes(rest, quote) &&
			slices.ContainsFunc(d.lines[i+1:], func(l line) bool { return closes(l.text, quote) }) {
			return quote
		}
	}
	return ""
}

func closes(text, quote string) bool {
	return strings.Contains(strings.NewReplacer(`\\`, "", `\"`, "").Replace(text), quote)
}

// judgeLayout refuses a claim where the file shows itself to be more than a flat list of keys. If mayRepeat, that
// includes a key with several values, as nameserver has.
func (f *Format) judgeLayout(change Change, mayRepeat bool) []Finding {
	d := f.parse(change.Before)
	positions := d.positions()
	var findings []Finding
	for _, c := range change.Claims {
		var found []int
		for i, l := range d.lines {
			if l.key != nil && c.concerns(l.record()) {
				found = append(found, i)
			}
		}
		doubt := ""
		switch {
		case c.Verb == Protect:
		case found != nil:
			doubt = d.doubtAbout(c, found, positions, mayRepeat)
		case c.Verb == Assert:
			doubt = d.doubtAboutAdding(positions)
		}
		if doubt != "" {
			findings = append(findings, Finding{Harmful, fmt.Sprintf("%s is refused: %s", c, doubt)})
		}
	}
	return findings
}

// doubtAbout takes the indexes of the lines with the claim's key.
func (d *document) doubtAbout(c Claim, found []int, positions []position, mayRepeat bool) string {
	first, _ := d.read(d.lines[found[0]].text)
	for _, i := range found {
		r, _ := d.read(d.lines[i].text)
		switch at := positions[i]; {
		case at.continued || at.continues && d.Displaces(r.line, []Claim{c}):
			return fmt.Sprintf("line %d is part of a value that spans lines; use editfiles", i+1)
		case i == found[0] || c.Verb == Retract && c.hasValue():
		case at.section != positions[found[0]].section:
			return fmt.Sprintf("lines %d and %d have its key in different sections; use editfiles", found[0]+1, i+1)
		case c.Verb == Assert && mayRepeat && (!slices.Equal(r.values, first.values) || r.spans[0].Start > 0):
			return fmt.Sprintf("lines %d and %d both have its key, which may be meant to repeat; add others=keep or others=remove", found[0]+1, i+1)
		}
	}
	return ""
}

func (d *document) doubtAboutAdding(positions []position) string {
	if len(positions) == 0 {
		return ""
	}
	last := positions[len(positions)-1]
	if last.continues {
		return "the last line is continued, and would take in the new one; end it"
	}
	for i, l := range d.lines[:max(0, last.section)] {
		if l.key != nil || positions[i].section >= 0 {
			return "the file has sections, and none has the key; add it to the right one with editfiles"
		}
	}
	return ""
}
