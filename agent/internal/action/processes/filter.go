package processes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/classexpr"
)

// filter is a block of the filters section, read for processes.
type filter struct {
	tests []test
	// result is nil if every test must hold.
	result             *classexpr.Expr
	define, elseDefine []string
	program            *command.Line
}

// test is one criterion. The two ends of a range have one name.
type test struct {
	name  string
	holds func(r row, now time.Time) bool
}

func readFilter(r *rule.Reader, name rule.Value) (f filter) {
	block, ok := r.Policy.Filter(name.Text)
	if !ok {
		r.Fail(name, fmt.Sprintf("there is no filter %q", name.Text), "define it in filters")
		return f
	}
	var result rule.Value
	for _, entry := range block.Entries {
		classes := strings.FieldsFunc(entry.Value.Text, func(r rune) bool { return strings.ContainsRune(":,. ", r) })
		switch entry.Name {
		case "Result":
			result = entry.Value
		case "DefineClasses":
			f.define = append(f.define, classes...)
		case "ElseDefineClasses":
			f.elseDefine = append(f.elseDefine, classes...)
		case "ExecProgram":
			f.program = new(entry.Value.Line())
		default:
			f.tests = append(f.tests, readTest(r, entry))
		}
	}
	if len(f.tests) == 0 {
		r.Fail(name, fmt.Sprintf("the filter %q has no criterion", name.Text), `add one, such as Owner: "www-data"`)
	}
	if result.Text != "" {
		f.readResult(r, result)
	}
	return f
}

func (f *filter) readResult(r *rule.Reader, v rule.Value) {
	var err error
	if f.result, err = classexpr.Parse(v.Text); err != nil {
		r.Fail(v, "Result is malformed: "+err.Error(), `write it like "Owner.Command"`)
		return
	}
	for _, ref := range f.result.Classes() {
		if !f.has(ref.Name) {
			r.Fail(v, fmt.Sprintf("Result names %s, which the filter does not test", ref.Name),
				"name only the filter's keys, with STime and TTime for the ranges")
		}
	}
}

func (f filter) has(name string) bool {
	return slices.ContainsFunc(f.tests, func(t test) bool { return strings.EqualFold(t.name, name) })
}

func (f filter) passes(r row, now time.Time) bool {
	if f.result == nil {
		return !slices.ContainsFunc(f.tests, func(t test) bool { return !t.holds(r, now) })
	}
	return f.result.Holds(func(name string) bool {
		return !slices.ContainsFunc(f.tests, func(t test) bool { return strings.EqualFold(t.name, name) && !t.holds(r, now) })
	})
}

// apply is passes, and also submits the filter's effects.
func (f filter) apply(host *rule.Host, r row) bool {
	passes := f.passes(r, host.Now())
	pid := strconv.Itoa(r.PID)
	step := plan.Step{Object: "PID " + pid, Define: f.elseDefine}
	if passes {
		step.Define = f.define
	}
	if passes && f.program != nil {
		line := f.program.Replace("$(this)", pid).Replace("${this}", pid)
		step.Changes = []plan.Change{plan.Run{Command: command.Spec{Line: line, Shell: true}}}
	}
	if len(step.Define)+len(step.Changes) > 0 {
		host.Submit(step)
	}
	return passes
}
