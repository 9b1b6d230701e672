package policy

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
)

// Limits on expansion.
const (
	// maxValue is in bytes, for one word or string.
	maxValue = 4 << 20
	// maxWork is in bytes, for all the text of a check, an evaluation or an item.
	maxWork = 256 << 20
	// maxCombinations bounds the rules that one item gives.
	maxCombinations = 10_000
	// pieceCost is roughly the memory that a piece takes, so that empty ones count too.
	pieceCost = 40
)

// expander replaces variables as they stood at one moment of the policy.
type expander struct {
	*Scope
	file      *file
	moment    int
	separator string
	// elsewhere is true while checking what may be meant for other hosts, which have other values.
	elsewhere bool
	// keepsWhole is true where only a function's list is one, and a value with the separator in it is not.
	// keptWhole is the last such value's variable.
	keepsWhole bool
	keptWhole  string
	// bound gives each list that is being iterated over its present member.
	bound map[string]text
	// unbound is the first list met that is not among them.
	unbound struct {
		name    string
		members []text
		// doubtful is true if it looks like a line of text that merely holds colons.
		doubtful bool
	}
	// resolving names the variables whose values are being completed, so that a cycle ends.
	resolving []string
	// size counts the bytes of the present value.
	size int
}

func (s *Scope) expanderAt(f *file, moment int) *expander {
	return &expander{Scope: s, file: f, moment: moment, separator: s.separatorAt(moment)}
}

func (s *Scope) expanderNow() *expander { return s.expanderAt(s.source.main, s.moment) }

// Expand replaces the variables in text that did not stand in the policy, such as a file's.
func (s *Scope) Expand(text string) rule.Value {
	parts := parse.Variables(text)
	if parts == nil {
		return rule.Value{Text: text}
	}
	x := s.expanderNow()
	x.size, s.work = -maxWork, 0 // A file is no single value, so only maxWork bounds it.
	return s.withNearMisses(x.parts(parts).value(rule.Place{}, x.separator))
}

func (x *expander) value(t parse.Text) rule.Value {
	if t.Parts == nil {
		return rule.Value{Place: x.file.place(t.Pos), Text: t.Value}
	}
	return x.text(t).value(x.file.place(t.Pos), x.separator)
}

func (x *expander) text(t parse.Text) text {
	if t.Parts == nil {
		return textOf(t.Value, written)
	}
	x.size = 0
	expanded := x.parts(t.Parts)
	x.adviseOnMonth(t)
	if x.overLimit() {
		x.fail(x.file.place(t.Pos), fmt.Sprintf("the variables expand beyond the limit of %d bytes in one value, or %d in all", maxValue, maxWork),
			"look for a variable that is built from itself again and again")
		return textOf(t.Value, pending)
	}
	return expanded
}

func (x *expander) overLimit() bool { return x.size > maxValue || x.work > maxWork }

func (x *expander) parts(parts []parse.Part) text {
	t := make(text, 0, len(parts))
	for _, part := range parts {
		if part.Variable == nil {
			t = append(t, piece{text: part.Literal})
			continue
		}
		t = append(t, x.variable(part)...)
	}
	return t
}

func (x *expander) variable(part parse.Part) text {
	opener, closer := "$(", ")"
	if part.Braces {
		opener, closer = "${", "}"
	}
	inner := x.parts(part.Variable)
	name := inner.value(rule.Place{}, x.separator)
	asWritten := piece{text: opener + name.Text + closer, variable: name.Text, origin: undefined}
	if name.Pending {
		return textOf(asWritten.text, pending)
	}
	t := x.reference(asWritten)
	if inner.has(data) && slices.Equal(t, text{asWritten}) {
		// This may be the shell's $(command $(x)), in which x must stay marked as data.
		asWritten.text = opener
		return slices.Concat(text{asWritten}, inner, textOf(closer, written))
	}
	return t
}

// reference returns the value for a piece that names a variable, or the piece itself if there is none.
func (x *expander) reference(p piece) text {
	t, defined := x.bound[p.variable]
	if !defined && !x.overLimit() {
		t, defined = x.lookup(p.variable)
	}
	if !defined {
		return text{p}
	}
	for _, p := range t {
		x.spend(len(p.text) + pieceCost)
	}
	if _, isBound := x.bound[p.variable]; !isBound && x.unbound.name == "" && len(x.resolving) == 0 {
		members := t.split(x.separator, assigned)
		isList := len(members) > 1 || t.size() != members[0].size()
		if isList && x.keepsWhole && !slices.ContainsFunc(t, func(p piece) bool { return p.listed }) {
			x.keptWhole = p.variable
		} else if isList {
			x.unbound.name, x.unbound.members = p.variable, members
			x.unbound.doubtful = x.separator == ":" && slices.ContainsFunc(t, func(p piece) bool {
				return p.origin == assigned && (strings.Contains(p.text, "::") || strings.Contains(p.text, ": "))
			})
		}
	}
	if t.isEmpty() {
		return append(slices.Clone(t), piece{variable: p.variable, origin: empty, unread: t.has(failure)})
	}
	return t
}

func (x *expander) spend(bytes int) { x.size, x.work = x.size+bytes, x.work+bytes }

func (x *expander) lookup(name string) (text, bool) {
	if slices.Contains(x.resolving, name) || len(x.resolving) == parse.MaxDepth {
		return nil, false
	}
	latest := x.variables[name]
	if latest == nil {
		return x.outside(name)
	}
	if x.elsewhere && latest.guarded {
		return textOf("$("+name+")", pending), true
	}
	x.resolving = append(x.resolving, name)
	t := x.resolve(latest.asOf(x.moment).text)
	x.resolving = x.resolving[:len(x.resolving)-1]
	return t, true
}

// resolve fills in the variables that were not yet defined when t was assigned.
func (x *expander) resolve(t text) text {
	if !t.has(undefined) {
		return t
	}
	var settled text
	for _, p := range t {
		if x.spend(pieceCost); p.origin == undefined && len(p.text) > len("$(") {
			settled = append(settled, x.reference(p)...)
		} else {
			settled = append(settled, p)
		}
	}
	return settled
}

// each calls visit once for each combination of the lists in texts. Meanwhile such a list stands for
// one member wherever it is used, so that a source and its destination go in step.
func (x *expander) each(texts []parse.Text, visit func()) {
	left := maxCombinations
	if x.combine(texts, &left, visit); left < 0 {
		x.fail(x.file.place(texts[0].Pos), fmt.Sprintf("the lists here give more than the limit of %d combinations", maxCombinations),
			"shorten the lists, or write several rules")
	}
}

func (x *expander) combine(texts []parse.Text, left *int, visit func()) {
	x.unbound.name = ""
	for _, t := range texts {
		if t.Parts != nil {
			x.text(t)
		}
	}
	list := x.unbound
	if list.name == "" {
		if *left--; *left >= 0 {
			visit()
		}
		return
	}
	if list.doubtful {
		x.warn(x.file.place(texts[0].Pos), list.name+" holds colons, so it is cut into a list here", `write \: in its value for a colon that is text`)
	}
	if x.bound == nil {
		x.bound = map[string]text{}
	}
	for i := 0; i < len(list.members) && *left >= 0; i++ {
		x.bound[list.name] = list.members[i]
		x.combine(texts, left, visit)
	}
	delete(x.bound, list.name)
}

// members returns t once for each combination of the lists in it.
func (x *expander) members(t parse.Text) []rule.Value {
	var values []rule.Value
	x.each([]parse.Text{t}, func() { values = append(values, x.value(t)) })
	return values
}
