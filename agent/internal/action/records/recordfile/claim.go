package recordfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Verb is the option that makes a claim.
type Verb string

// The verbs.
const (
	Assert  Verb = "assert"
	Retract Verb = "retract"
	Protect Verb = "protect"
)

// Claim is what a policy says about a record, or about all that have a key.
type Claim struct {
	Verb Verb
	// Text is as written.
	Text string
	// record has only a key, or its first parts, if the claim gives no values.
	record record
	// guarded is true if a further value of its key would let someone in or out.
	guarded bool
	// spared has the values that its own rule names for a key that repeats. It is set for a protection, and for RemoveOthers.
	spared []string
}

// Claim reads a record or, except for Assert, a key.
func (f *Format) Claim(verb Verb, text string) (Claim, error) {
	c := Claim{Verb: verb, Text: text}
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return c, errors.New("a record is one line, without control characters")
	}
	text = strings.Trim(text, blanks)
	if f.until != nil && f.until.MatchString(text) {
		return c, errors.New("such a line ends the part of the file that holds records")
	}
	var err error
	r, whole := f.read(text)
	if whole {
		err = f.check(r)
	}
	switch {
	case whole && err == nil:
		c.record, c.guarded = r, slices.Contains(f.access, r.key[0])
		keyWillDo := verb == Retract || verb == Protect && !c.guarded
		if keyWillDo && r.words == nil && slices.Contains(f.repeats, r.key[0]) && r.values[len(r.values)-1] == r.key[len(r.key)-1] {
			c.record = record{key: r.key}
		}
		return c, nil
	case verb == Assert && !whole:
		return c, errors.New("it is not laid out as " + f.Shape())
	case verb == Assert:
		return c, err
	}
	key, keyErr := f.readKey(text)
	if c.record.key = key; keyErr != nil && whole {
		return c, err
	}
	return c, keyErr
}

func (f *Format) readKey(text string) ([]string, error) {
	spaced := text
	for _, field := range f.fields[1:] {
		if field.separator != "" && !strings.ContainsFunc(field.separator, unicode.IsLetter) {
			spaced = strings.ReplaceAll(spaced, field.separator, " ")
		}
	}
	key := strings.Fields(spaced)
	if len(f.keyKinds) == 1 && f.keyKinds[0].kind.spaced && spaced == text && len(key) > 1 {
		if key = []string{strings.Join(key, " ")}; !f.keyKinds[0].kind.loose {
			key[0] = text
		}
	}
	if len(key) == 0 || len(key) > len(f.keyKinds) || f.startsComment(text) {
		return nil, errors.New("it is neither a key nor laid out as " + f.Shape())
	}
	for i, part := range key {
		if err := f.keyKinds[i].kind.check(f.keyKinds[i].name, part, f.ignoreCase); err != nil {
			return nil, err
		}
		key[i] = f.mainName(part)
	}
	return key, nil
}

// Shape shows how a record is written, as in "name port/protocol [aliases]".
func (f *Format) Shape() string {
	shape := f.template
	for _, field := range f.fields {
		start := strings.Index(shape, "<")
		end, name := start+strings.Index(shape[start:], ">"), field.name
		if field.optional {
			name = "[" + name + "]"
		}
		shape = shape[:start] + name + shape[end+1:]
	}
	return shape
}

func (c Claim) String() string {
	if c.Verb == Retract && c.spared != nil {
		return "others=remove for " + c.Text
	}
	return fmt.Sprintf("%s=%q", c.Verb, c.Text)
}

// parts are the claims about each word of a list, or else the claim itself.
func (c Claim) parts() []Claim {
	var parts []Claim
	for _, c.record = range c.record.parts() {
		parts = append(parts, c)
	}
	return parts
}

// spares is true for another value of the claim's key that its own rule names.
func (c Claim) spares(r record) bool {
	return len(r.key) > 1 && slices.Contains(c.spared, r.key[len(r.key)-1])
}

// hasValue is false for a claim about a key, whatever its values.
func (c Claim) hasValue() bool {
	return c.record.spans != nil || len(c.record.key) > 1 || c.spared != nil
}

// Bucket is the same for any two claims that may be about one record.
func (c Claim) Bucket() string { return c.record.key[0] }

// InOneField reports whether a part of Text lies within a single field. A key counts as one.
func (c Claim) InOneField(part Span) bool {
	indent := skipBlanks(c.Text, 0)
	return c.record.spans == nil || slices.ContainsFunc(c.record.spans, func(s Span) bool {
		return s.Start <= part.Start-indent && part.End-indent <= s.End
	})
}

// concerns is true for a record with the claim's key.
func (c Claim) concerns(r record) bool {
	return len(c.record.key) <= len(r.key) && slices.Equal(c.record.key, r.key[:len(c.record.key)])
}

// covers is true for a record with the claim's key, and with all the values that the claim gives.
func (c Claim) covers(r record) bool {
	if c.Verb == Retract && c.spares(r) {
		return false
	}
	given := len(c.record.spans)
	return c.concerns(r) && (given == 0 || given <= len(r.values) && slices.Equal(c.record.values[:given], r.values[:given]))
}

// Contradicts is true if two claims on one file cannot both be carried out, whatever it holds.
func (c Claim) Contradicts(other Claim) bool {
	return slices.ContainsFunc(c.parts(), func(a Claim) bool {
		return slices.ContainsFunc(other.parts(), func(b Claim) bool { return a.undoes(b) || b.undoes(a) })
	})
}

func (c Claim) undoes(other Claim) bool {
	switch [2]Verb{c.Verb, other.Verb} {
	case [2]Verb{Assert, Assert}:
		return c.concerns(other.record) && !slices.Equal(c.record.values, other.record.values)
	case [2]Verb{Retract, Assert}, [2]Verb{Retract, Protect}:
		return c.covers(other.record)
	case [2]Verb{Protect, Assert}:
		return c.concerns(other.record) && !c.covers(other.record) || c.excludes(other.record)
	}
	return false
}

// excludes is true for a further value that a protection does not let in, such as another port.
func (c Claim) excludes(r record) bool {
	return c.guarded && r.key[0] == c.Bucket() && !c.concerns(r) && !c.spares(r)
}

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
