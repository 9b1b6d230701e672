package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/safefs"
	"homeostat/internal/classexpr"
)

// filter is a block of the filters section, for files.
type filter struct {
	// criteria are under the names that Result uses: FromSize and ToSize are both Size.
	criteria map[string][]criterion
	// order lists the names, the costly one last.
	order []string
	// result is nil if all criteria must hold.
	result             *classexpr.Expr
	define, elseDefine []string
	program            *command.Line
}

// criterion is one test. An error means that the answer is not known.
type criterion func(c candidate) (bool, error)

type candidate struct {
	safefs.Entry
	host *rule.Host
	// ask runs a command of the policy that only answers a question.
	ask func(command.Spec) (command.Result, error)
}

func compileFilter(r *rule.Reader, name rule.Value) *filter {
	block, ok := r.Policy.Filter(name.Text)
	if !ok {
		r.Fail(name, fmt.Sprintf("there is no filter %q", name.Text), "define it in the filters section")
		return nil
	}
	f := &filter{criteria: map[string][]criterion{}}
	var result *rule.Value
	for _, entry := range block.Entries {
		switch v := entry.Value; entry.Name {
		case "Result":
			result = &v
		case "DefineClasses":
			f.define = append(f.define, strings.FieldsFunc(v.Text, separatesClasses)...)
		case "ElseDefineClasses":
			f.elseDefine = append(f.elseDefine, strings.FieldsFunc(v.Text, separatesClasses)...)
		case "ExecProgram":
			f.program = new(v.Line())
		default:
			name := strings.TrimPrefix(strings.TrimPrefix(entry.Name, "From"), "To")
			if f.criteria[name] == nil && name != "ExecRegex" {
				f.order = append(f.order, name)
			}
			f.criteria[name] = append(f.criteria[name], compileCriterion(r, entry))
		}
	}
	if f.criteria["ExecRegex"] != nil {
		f.order = append(f.order, "ExecRegex")
	}
	if result != nil {
		f.readResult(r, *result)
	}
	return f
}

func separatesClasses(c rune) bool { return strings.ContainsRune(":,. ", c) }

func (f *filter) readResult(r *rule.Reader, v rule.Value) {
	var err error
	if f.result, err = classexpr.Parse(v.Text); err != nil {
		r.Fail(v, "Result is not an expression: "+err.Error(), `write it as "Owner.(Mtime|Size)"`)
		return
	}
	for _, class := range f.result.Classes() {
		known := slices.IndexFunc(f.order, func(name string) bool { return strings.EqualFold(name, class.Name) })
		if known >= 0 {
			f.criteria[class.Name] = f.criteria[f.order[known]]
		} else if kind, ok := typeNamed(class.Name); ok {
			f.criteria[class.Name] = []criterion{func(c candidate) (bool, error) { return c.Type == kind, nil }}
		} else {
			r.Fail(v, fmt.Sprintf("Result names %s, which the filter does not test", class.Name),
				"use only "+cmp.Or(strings.Join(f.order, ", "), "what the filter tests"))
		}
	}
}

// passes is false whenever the answer is not known, even under a negation.
func (f *filter) passes(ctx context.Context, host *rule.Host, e safefs.Entry) bool {
	var failure error
	unasked := false
	c := candidate{Entry: e, host: host, ask: func(spec command.Spec) (command.Result, error) {
		if unasked = host.Dry; unasked {
			return command.Result{}, nil
		}
		return host.Query(ctx, spec)
	}}
	fails := func(name string) bool {
		return slices.ContainsFunc(f.criteria[name], func(test criterion) bool {
			holds, err := test(c)
			failure = cmp.Or(failure, err)
			return !holds
		})
	}
	var passed bool
	if f.result != nil {
		passed = f.result.Holds(func(name string) bool { return !fails(name) })
	} else {
		passed = !slices.ContainsFunc(f.order, fails)
	}
	step := plan.Step{Object: e.Path, Err: failure}
	switch {
	case failure != nil:
		passed = false
	case unasked:
		passed, step.Unknown = false, "whether the filter chooses it, since a dry run does not run ExecRegex"
	case !passed:
		step.Define = f.elseDefine
	case f.program != nil:
		step.Changes = []plan.Change{plan.Run{Command: commandFor(*f.program, e.Path, false)}}
		fallthrough
	default:
		step.Define = f.define
	}
	if step.Err != nil || step.Unknown != "" || step.Define != nil || step.Changes != nil {
		host.Submit(step)
	}
	return passed
}
