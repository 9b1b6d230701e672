// Package recordfile reads and changes files that hold one keyed record on each line. It works on
// text alone, and touches nothing.
package recordfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Format says what the records of a file look like.
type Format struct {
	layout
	// key holds indexes of fields.
	key []int
	// comments are the texts that start one.
	comments []string
	// inline allows a comment after a record and a blank, and tight even without the blank.
	inline, tight bool
	ignoreCase    bool
	// values and repeats are by the first part of the key.
	values  map[string]kind
	repeats []string
	until   *regexp.Regexp
	order   string

	// The rest is for built-in formats, and may be unset.

	// spell gives the one spelling of a key that has several.
	spell func(key string) string
	// keyOf takes the place of key. keyKinds then types the parts of what it returns.
	keyOf    func(values []string) []string
	keyKinds []field
	// verify judges a record whose fields have the right types.
	verify func(values []string) error
	// nested is true if keys are paths, and each must come after those above it.
	nested bool
}

// The orders say where new records go.
const (
	inBlock  = "block"
	sorted   = "sorted"
	appended = "append"
)

// Declaration holds the entries of a block of the formats section, by name.
type Declaration map[string]string

// Mistake is an error in one entry of a Declaration, or in its absence.
type Mistake struct {
	Entry string
	Err   error
}

// Declare makes a format.
func Declare(d Declaration) (*Format, *Mistake) {
	f := &Format{comments: []string{"#"}, key: []int{0}, order: inBlock}
	if _, ok := d["Record"]; !ok {
		return nil, &Mistake{"Record", errors.New("the format has no Record")}
	}
	for _, entry := range []string{"Record", "Key", "Comment", "InlineComments", "IgnoreCase", "Values", "Repeats", "Until", "Order"} {
		if text, ok := d[entry]; ok {
			if err := f.set(entry, text); err != nil {
				return nil, &Mistake{entry, err}
			}
		}
	}
	if f.order == inBlock && len(f.comments) == 0 {
		return nil, &Mistake{"Comment", errors.New(`a format without comments needs Order: "sorted" or "append"`)}
	}
	for _, i := range f.key {
		f.keyKinds = append(f.keyKinds, f.fields[i])
	}
	return f, nil
}

func (f *Format) set(entry, text string) (err error) {
	switch entry {
	case "Record":
		f.layout, err = parseLayout(text)
	case "Key":
		err = f.setKey(strings.Fields(strings.ReplaceAll(text, ",", " ")))
	case "Comment":
		f.comments = strings.Fields(text)
	case "InlineComments":
		f.inline, err = truth(entry, text)
	case "IgnoreCase":
		f.ignoreCase, err = truth(entry, text)
	case "Values":
		err = f.setValues(text)
	case "Repeats":
		for key := range strings.FieldsSeq(text) {
			f.repeats = append(f.repeats, f.spelling(key))
		}
	case "Until":
		f.until, err = regexp.Compile(text)
	case "Order":
		if f.order = strings.ToLower(text); !slices.Contains([]string{inBlock, sorted, appended}, f.order) {
			err = fmt.Errorf("the Order is block, sorted or append, not %q", text)
		}
	}
	return err
}

func (f *Format) setKey(names []string) error {
	if f.key = nil; len(names) == 0 {
		return errors.New("the Key names no field")
	}
	for _, name := range names {
		i := slices.IndexFunc(f.fields, func(field field) bool { return field.name == name })
		if i < 0 || f.fields[i].optional {
			return fmt.Errorf("the Key names %q, which is not a required field of %s", name, f.template)
		}
		f.key = append(f.key, i)
	}
	return nil
}

func (f *Format) setValues(text string) (err error) {
	f.values = map[string]kind{}
	for pair := range strings.FieldsSeq(text) {
		key, name, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%q in Values is not key=type", pair)
		}
		if f.values[f.spelling(key)], err = parseKind(name); err != nil {
			return err
		}
	}
	return nil
}

func truth(entry, text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "on", "yes":
		return true, nil
	case "false", "off", "no":
		return false, nil
	}
	return false, fmt.Errorf("%s is true or false, not %q", entry, text)
}

func (f *Format) spelling(key string) string {
	if f.ignoreCase {
		key = strings.ToLower(key)
	}
	if f.spell != nil {
		key = f.spell(key)
	}
	return key
}
