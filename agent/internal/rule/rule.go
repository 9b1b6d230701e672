// Package rule is the contract between the language and the actions. The language hands over a
// Rule, with its variables expanded; the section's compiler turns that into an Action, which
// observes the host and submits plans. No action changes anything itself.
package rule

import (
	"fmt"
	"iter"
	"slices"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
)

// Place is where something stands in a policy. Line and Column count from 1.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Place) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Problem is a mistake in a policy or, if Warning, something that is only likely to be one.
type Problem struct {
	Place           Place
	Problem, Remedy string
	Warning         bool
	// Local marks an error that is harmless in a rule for other hosts, such as an undefined variable.
	Local bool
	// Stops marks a warning that fails its rule when that runs, while the rest of the policy runs.
	Stops bool
	// Advice marks a warning about a rule that is sound, but may not do what its author expects. Runs leave it out.
	Advice bool
}

// Value is a word or string of the policy, with its variables expanded.
type Value struct {
	Place Place
	Text  string
	// Data marks what came from the host or the feed, and so must never be read as syntax.
	Data []command.Span
	// Gaps names the variables in it that were undefined or empty.
	Gaps []Gap
	// Pending is true while checking, for a value that only a run can know. Text is then unreliable.
	Pending bool
}

// Gap is a variable that gave no text. An undefined one stays in Value.Text as it was written.
type Gap struct {
	Name      string
	Undefined bool
	// Unread is true for one that is empty because its function failed, as on a missing file.
	Unread bool
	// LastName is true for an empty one that is all of a path's last name, as in /home/$(user).
	LastName bool
	// Meant is a variable of the policy that is spelt nearly alike. It is looked for only in text for a file.
	Meant string
}

// Undefined returns the first variable in the value that is not defined.
func (v Value) Undefined() (Gap, bool) {
	if i := slices.IndexFunc(v.Gaps, func(g Gap) bool { return g.Undefined }); i >= 0 {
		return v.Gaps[i], true
	}
	return Gap{}, false
}

// Unread returns an error if a variable in the value is empty because its function failed.
func (v Value) Unread() error {
	if i := slices.IndexFunc(v.Gaps, func(g Gap) bool { return g.Unread }); i >= 0 {
		return fmt.Errorf("the variable %q is empty because its function failed", v.Gaps[i].Name)
	}
	return nil
}

// UnreadRemedy goes with the error of Value.Unread.
const UnreadRemedy = "mend what the function reads or runs, or guard the rule"

// Line is the value as a command line.
func (v Value) Line() command.Line { return command.Line{Text: v.Text, Data: v.Data} }

// Slice returns the bytes from start up to end, with their marks of what is data.
func (v Value) Slice(start, end int) Value {
	part := v
	part.Text, part.Data = v.Text[start:end], nil
	for _, span := range v.Data {
		if span.End > start && span.Start < end {
			part.Data = append(part.Data, command.Span{Start: max(span.Start, start) - start, End: min(span.End, end) - start})
		}
	}
	return part
}

// Option is name=value, under its full name.
type Option struct {
	Place Place
	Name  string
	Value Value
}

// Rule is one item of a policy, for one member of each list that it iterates over.
type Rule struct {
	Section *Section
	Place   Place
	// Subject is the path, command, pattern, name or message. For a call, it is the function's name.
	Subject Value
	Options []Option

	// Target, Children ("+>") and Force ("!") belong to links.
	Target          Value
	Children, Force bool
	// Restart belongs to processes, and is nil if there is no command.
	Restart *Value
	// Processes, unless nil, are a culprit's, which the Subject of a rule of processes stands for.
	Processes []proctable.ID
	// IsCall is true in alerts and methods for Name(Arguments). In admit and deny, Arguments are the peers.
	IsCall    bool
	Arguments []Value
	// Edits belongs to editfiles. Those whose guard is false are left out, except while checking.
	Edits []Edit
}

// Edit is one command of an editfiles block.
type Edit struct {
	Place     Place
	Command   string
	Arguments []Value
	// Body is what a group or loop encloses.
	Body []Edit
}

// Filter is a block of the filters section. Each entry is named by its key, such as "Owner".
type Filter struct {
	Place   Place
	Name    string
	Entries []Option
}

// IsShellVariable is true for the names that any login shell may have. Text for a file that holds one means the
// value that its reader will have.
func IsShellVariable(name string) bool {
	return slices.Contains([]string{
		"HOME", "PATH", "USER", "LOGNAME", "SHELL", "UID", "EUID", "HOSTNAME", "TERM", "LANG", "DISPLAY", "EDITOR", "MAIL", "TMPDIR",
		"MANPATH", "LD_LIBRARY_PATH", "PS1", "PWD", "OLDPWD", "RANDOM", "IFS",
	}, name)
}

// Values gives all of the rule's, in whatever place they stand.
func (r Rule) Values() iter.Seq[Value] {
	values := append([]Value{r.Subject, r.Target}, r.Arguments...)
	if r.Restart != nil {
		values = append(values, *r.Restart)
	}
	for _, option := range r.Options {
		values = append(values, option.Value)
	}
	for edit := range EveryEdit(r.Edits) {
		values = append(values, edit.Arguments...)
	}
	return slices.Values(values)
}

// EveryEdit gives the commands in order, with those in groups and loops.
func EveryEdit(edits []Edit) iter.Seq[Edit] {
	return func(yield func(Edit) bool) {
		for _, edit := range edits {
			if !yield(edit) {
				return
			}
			for inner := range EveryEdit(edit.Body) {
				if !yield(inner) {
					return
				}
			}
		}
	}
}
