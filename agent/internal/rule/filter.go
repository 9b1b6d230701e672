package rule

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/internal/class/classexpr"
)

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
