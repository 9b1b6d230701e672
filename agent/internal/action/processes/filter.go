package processes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// filter is a block of the filters section, read for processes.
type filter struct {
	rule.FilterParts
	tests []test
}

// test is one criterion. The two ends of a range have one name.
type test struct {
	name  string
	holds func(r row, now time.Time) bool
}

func readFilter(r *rule.Reader, name rule.Value) (f filter) {
	var found bool
	f.FilterParts, found = r.Filter(name)
	for _, entry := range f.Criteria {
		f.tests = append(f.tests, readTest(r, entry))
	}
	if found && len(f.tests) == 0 {
		r.Fail(name, fmt.Sprintf("the filter %q has no criterion", name.Text), `add one, such as Owner: "www-data"`)
	}
	if f.Result != nil {
		f.checkResult(r)
	}
	return f
}

func (f filter) checkResult(r *rule.Reader) {
	for _, ref := range f.Result.Classes() {
		if !f.has(ref.Name) {
			r.Fail(f.ResultValue, fmt.Sprintf("Result names %s, which the filter does not test", ref.Name),
				"name only the filter's keys, with STime and TTime for the ranges")
		}
	}
}

func (f filter) has(name string) bool {
	return slices.ContainsFunc(f.tests, func(t test) bool { return strings.EqualFold(t.name, name) })
}

func (f filter) passes(r row, now time.Time) bool {
	if f.Result == nil {
		return !slices.ContainsFunc(f.tests, func(t test) bool { return !t.holds(r, now) })
	}
	return f.Result.Holds(func(name string) bool {
		return !slices.ContainsFunc(f.tests, func(t test) bool { return strings.EqualFold(t.name, name) && !t.holds(r, now) })
	})
}

// apply is passes, and also submits the filter's effects.
func (f filter) apply(host *rule.Host, r row) bool {
	passes := f.passes(r, host.Now())
	pid := strconv.Itoa(r.PID)
	step := plan.Step{Object: "PID " + pid, Define: f.ElseDefine}
	if passes {
		step.Define = f.Define
	}
	if passes && f.Program != nil {
		line := f.Program.Replace("$(this)", pid).Replace("${this}", pid)
		step.Changes = []plan.Change{plan.Run{Command: command.Spec{Line: line, Shell: true}}}
	}
	if len(step.Define)+len(step.Changes) > 0 {
		host.Submit(step)
	}
	return passes
}
