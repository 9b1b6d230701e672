package processes

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/selection"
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

func readTest(r *rule.Reader, entry rule.Option) test {
	name, v := entry.Name, entry.Value
	switch name {
	case "FromSTime", "ToSTime":
		moment, ok := selection.ParseMoment(v.Text)
		if !ok {
			r.Fail(v, fmt.Sprintf("%q is not a time", v.Text), "write date(y,m,d,h,m,s), tminus(y,m,d,h,m,s), now or inf")
		}
		return test{"STime", func(p row, now time.Time) bool { return within(name, p.Started.Compare(moment(now))) }}
	case "FromTTime", "ToTTime":
		used := readAccumulated(r, v)
		return test{"TTime", func(p row, _ time.Time) bool { return within(name, cmp.Compare(p.CPU, used)) }}
	}
	if (row{}).column(name) == nil {
		r.Fail(rule.Value{Place: entry.Place}, name+" tests files, but this filter is used for processes", "use another filter")
	}
	if limit, ok := parseBound(v.Text); ok && limit.sign != "" {
		return test{name, func(p row, _ time.Time) bool {
			return slices.ContainsFunc(p.column(name), func(text string) bool {
				n, err := strconv.ParseInt(text, 10, 64)
				return err == nil && limit.admits(n)
			})
		}}
	} else if strings.IndexAny(v.Text, "<>") == 0 && name != "Command" {
		r.Fail(v, fmt.Sprintf("%s cannot be %q", name, v.Text), `give a plain number, as in ">500000"; sizes are in KiB`)
	}
	pattern := r.Pattern(v)
	return test{name, func(p row, _ time.Time) bool { return slices.ContainsFunc(p.column(name), pattern.MatchesWhole) }}
}

// within is true if a value, in that order to the limit, is on the right side of a From or a To.
func within(key string, order int) bool {
	return order == 0 || order > 0 == strings.HasPrefix(key, "From")
}

// column returns the ways to write one of a process's columns, or nil if there is no such column.
func (r row) column(key string) []string {
	switch key {
	case "Owner":
		return []string{r.owner, strconv.Itoa(r.UID)}
	case "Command":
		return []string{r.Command}
	case "Status":
		return []string{r.State}
	case "TTY":
		return []string{r.Terminal}
	}
	n, ok := map[string]int64{
		"PID": int64(r.PID), "PPID": int64(r.Parent), "PGID": int64(r.Group), "Priority": int64(r.Nice),
		"Threads": int64(r.Threads), "RSize": r.Resident, "VSize": r.Virtual,
	}[key]
	if !ok {
		return nil
	}
	return []string{strconv.FormatInt(n, 10)}
}

// readAccumulated reads an amount of CPU time, which is written as the distance of tminus is.
func readAccumulated(r *rule.Reader, v rule.Value) time.Duration {
	if strings.EqualFold(v.Text, "inf") {
		return math.MaxInt64
	}
	numbers, isAmount := strings.CutPrefix(strings.ToLower(v.Text), "accumulated")
	before, ok := selection.ParseMoment("tminus" + numbers)
	if !isAmount || !ok {
		r.Fail(v, fmt.Sprintf("%q is not an amount of CPU time", v.Text), "write accumulated(years,months,days,hours,minutes,seconds) or inf")
		return 0
	}
	origin := time.Unix(0, 0).UTC()
	return origin.Sub(before(origin))
}
