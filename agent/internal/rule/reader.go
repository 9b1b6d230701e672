package rule

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/text/suggest"
)

// Reader hands a rule's options to its compiler and collects the mistakes in them. It remembers which
// were asked for, so that none is silently ignored. A pending value reads as the fallback.
type Reader struct {
	Rule   Rule
	Policy Policy

	taken    []string
	problems []Problem
}

// NewReader starts on one rule.
func NewReader(r Rule, policy Policy) *Reader { return &Reader{Rule: r, Policy: policy} }

// Fail records an error, unless the value is pending.
func (r *Reader) Fail(v Value, problem, remedy string) {
	if !v.Pending {
		_, local := v.Undefined()
		r.problems = append(r.problems, Problem{Place: v.Place, Problem: problem, Remedy: remedy, Local: local})
	}
}

// Refuse records that the rule asks for a feature of cfengine that is not carried out. That is an error,
// unless the value is pending or the rule is for other hosts.
func (r *Reader) Refuse(v Value, problem, remedy string) {
	if !v.Pending {
		r.problems = append(r.problems, Problem{Place: v.Place, Problem: problem, Remedy: remedy, Local: true})
	}
}

// Warn records a likely mistake that does not stop the policy.
func (r *Reader) Warn(place Place, problem, remedy string) {
	r.problems = append(r.problems, Problem{Place: place, Problem: problem, Remedy: remedy, Warning: true})
}

// Stop records a mistake that fails only this rule, unless the value is pending. Checking warns of it.
func (r *Reader) Stop(v Value, problem, remedy string) {
	if !v.Pending {
		r.problems = append(r.problems, Problem{Place: v.Place, Problem: problem, Remedy: remedy, Warning: true, Stops: true})
	}
}

// Advise records a warning that only envagent check shows.
func (r *Reader) Advise(place Place, problem, remedy string) {
	r.problems = append(r.problems, Problem{Place: place, Problem: problem, Remedy: remedy, Warning: true, Advice: true})
}

// Defined returns a value's text, and stops the rule if that holds an undefined or unread variable. what names it
// in a message.
func (r *Reader) Defined(v Value, what string) string {
	if gap, ok := v.Undefined(); ok {
		r.Stop(v, fmt.Sprintf("%s holds the undefined variable %q, so the rule fails", what, gap.Name), "define it in control")
	} else if err := v.Unread(); err != nil {
		r.Stop(v, fmt.Sprintf("in %s, %v", what, err), UnreadRemedy)
	}
	return v.Text
}

// Finish returns the mistakes, among them each option that nobody asked for.
func (r *Reader) Finish() []Problem {
	for _, option := range r.Rule.Options {
		if !slices.Contains(r.taken, option.Name) {
			r.problems = append(r.problems, Problem{Place: option.Place, Local: true,
				Problem: fmt.Sprintf("%s= is not carried out in %s", option.Name, r.Rule.Section), Remedy: "remove the option"})
		}
	}
	return r.problems
}

// All returns each value of an option that may be repeated.
func (r *Reader) All(name string) []Value {
	var values []Value
	for _, option := range r.Rule.Options {
		if option.Name == name {
			values = append(values, option.Value)
		}
	}
	if values != nil {
		r.taken = append(r.taken, name)
	}
	return values
}

// Classes returns the classes that an option lists, however often it is given.
func (r *Reader) Classes(name string) []string { return ClassesIn(r.All(name)) }

// Value returns an option. Of several the last counts, with a warning if they differ.
func (r *Reader) Value(name string) (Value, bool) {
	values := r.All(name)
	if len(values) == 0 {
		return Value{}, false
	}
	last := values[len(values)-1]
	if first := values[0]; first.Text != last.Text {
		r.Warn(first.Place, name+"= is given more than once, and only the last counts", "remove the others")
	}
	return last, true
}

// Required is Value for an option that the rule cannot do without. example is a typical value.
func (r *Reader) Required(name, example string) Value {
	v, ok := r.Value(name)
	if !ok {
		r.Fail(Value{Place: r.Rule.Place}, fmt.Sprintf("%s needs %s=", r.Rule.Section, name), "add "+name+"="+example)
		return Value{Place: r.Rule.Place, Pending: true}
	}
	return v
}

// Choice returns one of choices, matched in any letter case.
func (r *Reader) Choice(name, fallback string, choices ...string) string {
	v, ok := r.Value(name)
	if !ok {
		return fallback
	}
	return r.OneOf(v, name, fallback, choices...)
}

// OneOf is Choice for any value. what names it in a message.
func (r *Reader) OneOf(v Value, what, fallback string, choices ...string) string {
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, v.Text) }); i >= 0 {
		return choices[i]
	}
	remedy := "use one of " + strings.Join(choices, ", ")
	if near := suggest.Nearest(v.Text, choices); near != "" && suggest.Distance(v.Text, near) <= min(2, len(near)/2) {
		remedy = "did you mean " + near + "?"
	}
	r.Fail(v, fmt.Sprintf("%s cannot be %q", what, v.Text), remedy)
	return fallback
}

// Bool reads true, on or yes, and false, off or no.
func (r *Reader) Bool(name string, fallback bool) bool {
	v, ok := r.Value(name)
	if !ok {
		return fallback
	}
	return r.Truth(v, name, fallback)
}

// Truth is Bool for any value.
func (r *Reader) Truth(v Value, what string, fallback bool) bool {
	switch r.OneOf(v, what, "", "true", "false", "on", "off", "yes", "no") {
	case "":
		return fallback
	case "true", "on", "yes":
		return true
	}
	return false
}

// Int reads a whole number from low to high.
func (r *Reader) Int(name string, fallback, low, high int) int {
	v, ok := r.Value(name)
	if !ok {
		return fallback
	}
	return r.Number(v, name, fallback, low, high)
}

// Number is Int for any value.
func (r *Reader) Number(v Value, what string, fallback, low, high int) int {
	n, err := strconv.Atoi(v.Text)
	if err != nil || n < low || n > high {
		r.Fail(v, fmt.Sprintf("%s cannot be %q", what, v.Text), fmt.Sprintf("give a whole number from %d to %d", low, high))
		return fallback
	}
	return n
}

// Path returns a clean, absolute path that holds no undefined variable.
func (r *Reader) Path(v Value) string {
	if gap, ok := v.Undefined(); ok {
		r.Fail(v, fmt.Sprintf("the path holds the undefined variable %q", gap.Name), "define it in control")
	} else if !filepath.IsAbs(v.Text) {
		r.Fail(v, fmt.Sprintf("%q is not an absolute path", v.Text), "start it with /")
	} else if i := slices.IndexFunc(v.Gaps, func(g Gap) bool { return g.LastName }); i >= 0 {
		r.Stop(v, fmt.Sprintf("the path ends in the empty variable %q, so it would name the folder above", v.Gaps[i].Name),
			"give the variable a value, or guard the rule")
	}
	return filepath.Clean(v.Text)
}

// WholePath is Path for a rule that deletes, where an empty variable would name a folder higher up.
func (r *Reader) WholePath(v Value) string {
	if i := slices.IndexFunc(v.Gaps, func(g Gap) bool { return !g.Undefined }); i >= 0 {
		r.Fail(v, fmt.Sprintf("the path holds the empty variable %q, and this rule deletes", v.Gaps[i].Name),
			"give the variable a value, or guard the rule")
		return filepath.Clean(v.Text)
	}
	return r.Path(v)
}

// FilterParts is what filters of files and of processes have in common.
type FilterParts struct {
	// Criteria are the entries that test something.
	Criteria []Option
	// Result is nil if all criteria must hold. ResultValue is where it is written.
	Result             *classexpr.Expr
	ResultValue        Value
	Define, ElseDefine []string
	Program            *command.Line
}

// Filter reads the block that name names, and reports whether there is one.
func (r *Reader) Filter(name Value) (f FilterParts, found bool) {
	block, found := r.Policy.Filter(name.Text)
	if !found {
		r.Fail(name, fmt.Sprintf("there is no filter %q", name.Text), "define it in the filters section")
	}
	for _, entry := range block.Entries {
		checked := entry.Value
		checked.Gaps = slices.DeleteFunc(slices.Clone(checked.Gaps), func(g Gap) bool { return g.Name == "this" })
		r.Defined(checked, "the filter's "+entry.Name)
		switch v := entry.Value; entry.Name {
		case "Result":
			var err error
			if f.Result, err = classexpr.Parse(v.Text); err != nil {
				r.Fail(v, "Result is not an expression: "+err.Error(), `join the filter's keys, as in "Owner.!Type"`)
			}
			f.ResultValue = v
		case "DefineClasses":
			f.Define = append(f.Define, v.Classes()...)
		case "ElseDefineClasses":
			f.ElseDefine = append(f.ElseDefine, v.Classes()...)
		case "ExecProgram":
			f.Program = new(v.Line())
		default:
			f.Criteria = append(f.Criteria, entry)
		}
	}
	return f, found
}

// Classes cuts a list of classes at any of its separators.
func (v Value) Classes() []string {
	return strings.FieldsFunc(v.Text, func(r rune) bool { return strings.ContainsRune(":,. ", r) })
}

// ClassesIn cuts lists of classes at any of their separators.
func ClassesIn(values []Value) []string {
	var classes []string
	for _, v := range values {
		classes = append(classes, v.Classes()...)
	}
	return classes
}
