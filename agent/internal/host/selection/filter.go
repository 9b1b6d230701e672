package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/host/attribute"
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

// filterTimeout is for a command that is run for each file.
const filterTimeout = time.Minute

// compileCriterion's result is usable only if the Reader ends without errors.
func compileCriterion(r *rule.Reader, entry rule.Option) criterion {
	v := entry.Value
	switch entry.Name {
	case "Owner":
		return accountCriterion(r, v, attribute.UserName, func(c candidate) int { return c.UID })
	case "Group":
		return accountCriterion(r, v, attribute.GroupName, func(c candidate) int { return c.GID })
	case "Mode":
		satisfied := attribute.ModeTest(r, v)
		return func(c candidate) (bool, error) { return satisfied(c.Mode), nil }
	case "Type":
		return typeCriterion(r, v)
	case "FromAtime", "ToAtime", "FromMtime", "ToMtime", "FromCtime", "ToCtime":
		return timeCriterion(r, entry)
	case "FromSize", "ToSize":
		size, ok := ParseSize(v.Text, 1)
		if !ok {
			r.Fail(v, fmt.Sprintf("%s cannot be %q", entry.Name, v.Text), "give bytes, a size such as 10m, or inf")
		}
		from := entry.Name == "FromSize"
		return func(c candidate) (bool, error) { return c.Size == size || from == (c.Size > size), nil }
	case "NameRegex":
		pattern := r.Pattern(v)
		return func(c candidate) (bool, error) {
			return pattern.MatchesWhole(c.Path) || pattern.MatchesWhole(c.Name()), nil
		}
	case "IsSymLinkTo":
		pattern := r.Pattern(v)
		return func(c candidate) (bool, error) {
			if c.Type != safefs.Link {
				return false, nil
			}
			target, err := c.ReadLink()
			return pattern.MatchesWhole(target), err
		}
	case "ExecRegex":
		return execCriterion(r, v)
	}
	r.Fail(rule.Value{Place: entry.Place}, entry.Name+" tests processes, but this filter is used for files", "give files a filter of their own")
	return nil
}

// accountCriterion matches the name or the number. An account without a name is called none.
func accountCriterion(r *rule.Reader, v rule.Value, nameOf func(id string) string, idOf func(candidate) int) criterion {
	if v.Text == "*" {
		v = rule.Value{Text: ".*"}
	} else if !strings.Contains(v.Text, "{") {
		v.Text = strings.ReplaceAll(v.Text, ",", "|")
	}
	pattern, answers := r.Pattern(v), map[int]bool{}
	return func(c candidate) (bool, error) {
		id := idOf(c)
		if _, known := answers[id]; !known {
			number := strconv.Itoa(id)
			answers[id] = pattern.MatchesWhole(number) || pattern.MatchesWhole(cmp.Or(nameOf(number), "none"))
		}
		return answers[id], nil
	}
}

func typeNamed(name string) (safefs.Type, bool) {
	kind, ok := map[string]safefs.Type{
		"reg": safefs.Plain, "file": safefs.Plain, "plain": safefs.Plain, "dir": safefs.Folder, "link": safefs.Link,
		"fifo": safefs.Pipe, "socket": safefs.Socket, "block": safefs.BlockDevice, "char": safefs.CharDevice,
		"door": safefs.Missing, // Only Solaris has them.
	}[strings.ToLower(name)]
	return kind, ok
}

func typeCriterion(r *rule.Reader, v rule.Value) criterion {
	var kinds []safefs.Type
	for name := range strings.SplitSeq(strings.ReplaceAll(v.Text, "||", "|"), "|") {
		kind, ok := typeNamed(strings.TrimSpace(name))
		if !ok {
			r.Fail(v, fmt.Sprintf("Type cannot be %q", name), "use reg, dir, link, fifo, socket, block or char, with | between them")
		}
		kinds = append(kinds, kind)
	}
	return func(c candidate) (bool, error) { return slices.Contains(kinds, c.Type), nil }
}

func timeCriterion(r *rule.Reader, entry rule.Option) criterion {
	moment, ok := ParseMoment(entry.Value.Text)
	if !ok {
		r.Fail(entry.Value, fmt.Sprintf("%s cannot be %q", entry.Name, entry.Value.Text),
			"write now, inf, date(2026,1,31,0,0,0), or tminus(0,0,7,0,0,0) for a week ago")
	}
	from, which := strings.HasPrefix(entry.Name, "From"), entry.Name[len(entry.Name)-len("Atime"):]
	return func(c candidate) (bool, error) {
		has, bound := c.Mtime, moment(c.host.Now())
		switch which {
		case "Atime":
			has = c.Atime
		case "Ctime":
			has = c.Ctime
		}
		return has.Equal(bound) || from == has.After(bound), nil
	}
}

// execCriterion reads "command (regex)", and holds if a whole line of the command's output matches.
func execCriterion(r *rule.Reader, v rule.Value) criterion {
	start := strings.Index(v.Text, " (")
	if start < 1 || !strings.HasSuffix(v.Text, ")") {
		r.Fail(v, "ExecRegex needs a command and a pattern", `write it as "/usr/bin/file $(this) (.*ELF.*)"`)
		return nil
	}
	line, pattern := v.Slice(0, start).Line(), r.Pattern(v.Slice(start+1, len(v.Text)))
	return func(c candidate) (bool, error) {
		result, err := c.ask(commandFor(line, c.Path, true))
		return result.Stdout != "" && slices.ContainsFunc(strings.Split(strings.TrimSuffix(result.Stdout, "\n"), "\n"), pattern.MatchesWhole), err
	}
}

// commandFor puts the path, as data, in the place of $(this). With always, it goes last if there is no such place.
func commandFor(line command.Line, path string, always bool) command.Spec {
	spec := command.Spec{Line: line.Replace("$(this)", path).Replace("${this}", path).Replace("$this", path), Timeout: filterTimeout}
	if always && spec.Line.Text == line.Text {
		spec.Args = []string{path}
	}
	return spec
}
