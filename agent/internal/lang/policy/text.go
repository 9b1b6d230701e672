package policy

import (
	"slices"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

// origin says where a piece of text came from, and so what may still be done to it.
type origin uint8

const (
	// written stands in the rule itself.
	written origin = iota
	// assigned was written in a variable's value, so its separators make a list.
	assigned
	// character is a built-in such as $(colon), which is never a separator.
	character
	// data came from the host or the feed. It is never split or expanded.
	data
	// divider parts the members of a list from the host. Where the list stays whole, it is data too.
	divider
	// undefined is a variable with no value, as it was written.
	undefined
	// empty stands where a variable gave no text.
	empty
	// failure stands where a function failed, and gave no text.
	failure
	// pending stands, while checking, for what only a run can know.
	pending
)

type piece struct {
	text string
	// variable is the name, for undefined and empty.
	variable string
	origin   origin
	// listed marks the divider of a function that gives a list, whatever Split says.
	listed bool
	// unread marks an empty piece whose variable holds a failure.
	unread bool
}

// text is an expanded string that remembers where each piece of it came from.
type text []piece

func textOf(s string, o origin) text { return text{{text: s, origin: o}} }

// fromValue turns a function's result or a method's argument back into text that is no list.
func fromValue(v rule.Value) text {
	if v.Pending {
		return textOf(v.Text, pending)
	}
	var t text
	taken := 0
	for _, span := range v.Data {
		t = append(t, piece{text: v.Text[taken:span.Start], origin: character}, piece{text: v.Text[span.Start:span.End], origin: data})
		taken = span.End
	}
	t = append(t, piece{text: v.Text[taken:], origin: character})
	for _, gap := range v.Gaps {
		p := piece{variable: gap.Name, origin: empty, unread: gap.Unread}
		if gap.Undefined {
			p.origin = undefined
		}
		t = append(t, p)
	}
	return t
}

// divided returns data as a list, cut at each separator.
func divided(value, separator string) text {
	var t text
	for i, member := range strings.Split(value, separator) {
		if i > 0 {
			t = append(t, piece{text: separator, origin: divider})
		}
		t = append(t, piece{text: member, origin: data})
	}
	return t
}

func (t text) has(o origin) bool {
	return slices.ContainsFunc(t, func(p piece) bool { return p.origin == o })
}

func (t text) isEmpty() bool {
	return !slices.ContainsFunc(t, func(p piece) bool { return p.text != "" })
}

// recast returns a copy with one origin changed to another.
func (t text) recast(from, to origin) text {
	t = slices.Clone(t)
	for i := range t {
		if t[i].origin == from {
			t[i].origin = to
		}
	}
	return t
}

// value joins the pieces, and drops the backslash from each escaped separator of a variable.
func (t text) value(place rule.Place, separator string) rule.Value {
	v := rule.Value{Place: place}
	var joined strings.Builder
	for i, p := range t {
		switch p.origin {
		case assigned:
			p.text = strings.ReplaceAll(p.text, `\`+separator, separator)
		case data, divider:
			v.Data = append(v.Data, command.Span{Start: joined.Len(), End: joined.Len() + len(p.text)})
		case undefined, empty:
			v.Gaps = append(v.Gaps, rule.Gap{
				Name: p.variable, Undefined: p.origin == undefined, Unread: p.unread,
				LastName: p.origin == empty && isLastName(joined.String(), t[i+1:]),
			})
		case pending:
			v.Pending = true
		default:
		}
		joined.WriteString(p.text)
	}
	v.Text = joined.String()
	return v
}

// isLastName is true between a folder and the end of its path, or a "/", "/." or "/*" there.
func isLastName(before string, after text) bool {
	if before != "" && !strings.HasSuffix(before, "/") {
		return false
	}
	rest := ""
	for _, p := range after {
		if rest += p.text; len(rest) > len("/*") {
			return false
		}
	}
	return slices.Contains([]string{"", "/", "/.", "/*"}, rest)
}

// split cuts the text at the separators in pieces of one origin. Empty members are dropped, unless
// nothing else is left. A separator does not count after a backslash, or in a URL.
func (t text) split(separator string, in origin) []text {
	divides := func(p piece) bool { return p.origin == divider && in == assigned && p.text == separator }
	if !slices.ContainsFunc(t, func(p piece) bool { return divides(p) || p.origin == in && strings.Contains(p.text, separator) }) {
		return []text{t}
	}
	var members []text
	var member text
	for _, p := range t {
		if divides(p) {
			members, member = append(members, member), nil
			continue
		}
		for p.origin == in {
			i := indexSeparator(p.text, separator)
			if i < 0 {
				break
			}
			members = append(members, append(member, piece{text: p.text[:i], origin: in}))
			member, p.text = nil, p.text[i+len(separator):]
		}
		member = append(member, p)
	}
	if members = slices.DeleteFunc(append(members, member), text.isEmpty); len(members) == 0 {
		return []text{nil}
	}
	return members
}

func indexSeparator(s, separator string) int {
	for from := 0; ; {
		i := strings.Index(s[from:], separator)
		if i < 0 {
			return -1
		}
		if i += from; !strings.HasSuffix(s[:i], `\`) && !inURL(s, i) {
			return i
		}
		from = i + len(separator)
	}
}

// inURL reports whether the byte at i is the colon after a URL's scheme, or before its port.
func inURL(s string, i int) bool {
	if strings.HasPrefix(s[i:], "://") {
		return true
	}
	beforeNumber := s[i] == ':' && i+1 < len(s) && s[i+1] >= '0' && s[i+1] <= '9'
	last := strings.LastIndexAny(s[:i], ":/ ")
	return beforeNumber && strings.HasSuffix(s[:last+1], "://")
}

func (t text) size() int {
	size := 0
	for _, p := range t {
		size += len(p.text)
	}
	return size
}
