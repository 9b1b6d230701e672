package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// filter is a block of the filters section, for files.
type filter struct {
	// criteria are under the names that Result uses: FromSize and ToSize are both Size.
	criteria map[string][]criterion
	// order lists the names, the costly one last.
	order []string
	rule.FilterParts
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
	parts, ok := r.Filter(name)
	if !ok {
		return nil
	}
	f := &filter{FilterParts: parts, criteria: map[string][]criterion{}}
	for _, entry := range f.Criteria {
		name := strings.TrimPrefix(strings.TrimPrefix(entry.Name, "From"), "To")
		if f.criteria[name] == nil && name != "ExecRegex" {
			f.order = append(f.order, name)
		}
		f.criteria[name] = append(f.criteria[name], compileCriterion(r, entry))
	}
	if f.criteria["ExecRegex"] != nil {
		f.order = append(f.order, "ExecRegex")
	}
	if f.Result != nil {
		f.readResult(r)
	}
	return f
}

func (f *filter) readResult(r *rule.Reader) {
	for _, class := range f.Result.Classes() {
		known := slices.IndexFunc(f.order, func(name string) bool { return strings.EqualFold(name, class.Name) })
		if known >= 0 {
			f.criteria[class.Name] = f.criteria[f.order[known]]
		} else if kind, ok := typeNamed(class.Name); ok {
			f.criteria[class.Name] = []criterion{func(c candidate) (bool, error) { return c.Type == kind, nil }}
		} else {
			r.Fail(f.ResultValue, fmt.Sprintf("Result names %s, which the filter does not test", class.Name),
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
	if f.Result != nil {
		passed = f.Result.Holds(func(name string) bool { return !fails(name) })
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
		step.Define = f.ElseDefine
	case f.Program != nil:
		step.Changes = []plan.Change{plan.Run{Command: commandFor(*f.Program, e.Path, false)}}
		fallthrough
	default:
		step.Define = f.Define
	}
	if step.Err != nil || step.Unknown != "" || step.Define != nil || step.Changes != nil {
		host.Submit(step)
	}
	return passed
}
