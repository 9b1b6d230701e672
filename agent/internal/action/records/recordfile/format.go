// Package recordfile reads and changes files that hold one keyed record on each line. It works on
// text alone, and touches nothing. It knows enough of the programs that read the built-in formats to tell whether a record is in force.
package recordfile

import (
	"errors"
	"fmt"
	"path"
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
	// alias gives the main name of a key. Lines under its other names get the asserted value, but stay.
	alias func(key string) string
	// normalize gives the last field in the form in which it is compared.
	normalize func(key, value string) string
	// The rest of the line is the value of the keys in uncommented. Those in lists repeat, and each word of
	// their value is a record of its own. Those in access repeat too, and each further value lets someone in or out.
	uncommented, lists, access []string
	// known is nil if any key will do.
	known []string
	// precedes is true if a has to come before b, since it would otherwise undo b. undoes narrows that to the cases
	// that are worth moving b for.
	precedes, undoes func(a, b record) bool
	// judge finds what the program that reads the file would make of a change.
	judge func(Change) ([]Finding, error)
	// public is true if every user's programs read such a file, and generic if nothing is known of who does.
	public, generic bool
}

// Mode is the least that a new file needs. sure is false if nothing is known of the program that reads it.
func (f *Format) Mode() (mode uint32, sure bool) {
	if f.public {
		return 0o644, true
	}
	return 0o600, !f.generic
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
	f := &Format{comments: []string{"#"}, key: []int{0}, order: inBlock, generic: true}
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

// BuiltInNames lists the formats that need no declaration.
func BuiltInNames() []string {
	return []string{"services", "hosts", "fstab", "sysctl", "sshd", "keyvalue", "keyword"}
}

// NameFor returns the built-in format that a file's name implies, or "".
func NameFor(file string) string {
	switch name, folder := path.Base(file), path.Base(path.Dir(file)); {
	case name == "services", name == "hosts", name == "fstab":
		return name
	case name == "sysctl.conf", folder == "sysctl.d":
		return "sysctl"
	case name == "sshd_config", folder == "sshd_config.d":
		return "sshd"
	}
	return ""
}

// BuiltIn returns nil for a name that is not one of BuiltInNames.
func BuiltIn(name string) *Format {
	switch name {
	case "services":
		return services()
	case "hosts":
		return hosts()
	case "fstab":
		return fstab()
	case "sysctl":
		return sysctl()
	case "sshd":
		return sshd()
	case "keyvalue":
		return keyValue()
	case "keyword":
		return keyword()
	}
	return nil
}

func declared(d Declaration) *Format {
	f, mistake := Declare(d)
	if mistake != nil {
		panic(mistake.Err)
	}
	return f
}
