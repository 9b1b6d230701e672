package records

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/command"
	"homeostat/agent/internal/recordfile"
	"homeostat/agent/internal/rule"
)

// Compile implements rule.Compiler.
func Compile(r *rule.Reader) rule.Action {
	a := &action{
		path:     r.Path(r.Rule.Subject),
		create:   r.Bool("create", false),
		backup:   r.Bool("backup", true),
		warnOnly: placing.ReadWarnOnly(r, "fix"), repository: placing.ReadRepository(r),
	}
	if v, ok := r.Policy.Setting("WriteInPlace"); ok {
		a.inPlace = r.Truth(v, "WriteInPlace", false)
	}
	for _, v := range r.All("validate") {
		a.validators = append(a.validators, shell.Validator(r, v))
	}
	if strings.ContainsAny(a.path, "*?") {
		r.Fail(r.Rule.Subject, "records takes no wildcards", "name each file, or use a list")
	}
	a.format = readFormat(r, a.path)
	stated := false
	for _, verb := range []recordfile.Verb{recordfile.Protect, recordfile.Assert, recordfile.Retract} {
		for _, v := range r.All(string(verb)) {
			if stated = true; a.format != nil && !v.Pending {
				a.addClaim(r, verb, v)
			}
		}
	}
	if !stated {
		r.Fail(rule.Value{Place: r.Rule.Place}, "the rule names no record", `add assert="record", retract="key" or protect="record"`)
	}
	return a
}

func (a *action) addClaim(r *rule.Reader, verb recordfile.Verb, v rule.Value) {
	// Without its variable, a key would stand for other records.
	if i := slices.IndexFunc(v.Gaps, func(g rule.Gap) bool { return g.Undefined || verb != recordfile.Assert }); i >= 0 {
		r.Fail(v, fmt.Sprintf("%s= holds the empty or undefined variable %q", verb, v.Gaps[i].Name),
			"give it a value in control, or write $(dollar) for a $ that is meant for the file")
		return
	}
	claim, err := a.format.Claim(verb, v.Text)
	if err != nil {
		r.Fail(v, fmt.Sprintf("cannot %s %q: %v", verb, v.Text, err), "write the record as the file would have it: "+a.format.Shape())
		return
	}
	if slices.ContainsFunc(v.Data, func(s command.Span) bool {
		return s.End > s.Start && s.End-s.Start < len(v.Text) && !claim.InOneField(recordfile.Span(s))
	}) {
		r.Fail(v, fmt.Sprintf("a value from the host reaches beyond one field of %q", v.Text), "give each field a variable of its own")
	}
	if i := slices.IndexFunc(a.claims, claim.Contradicts); i >= 0 {
		r.Fail(v, fmt.Sprintf("%s contradicts %s", claim, a.claims[i]), "remove one of them")
	}
	a.claims = append(a.claims, claim)
}

// readFormat returns nil after a mistake, or if only a run can know the format.
func readFormat(r *rule.Reader, path string) *recordfile.Format {
	known := strings.Join(recordfile.BuiltInNames(), ", ")
	name, given := r.Value("format")
	if !given {
		name = r.Rule.Subject
		if name.Text = recordfile.NameFor(path); name.Text == "" {
			r.Fail(name, "the file's name does not tell its format", "add format= with one of "+known+", or a name from formats:")
			return nil
		}
	}
	if name.Pending {
		return nil
	}
	builtIn := recordfile.BuiltIn(name.Text)
	block, declared := r.Policy.Format(name.Text)
	switch {
	case declared && builtIn != nil:
		r.Fail(rule.Value{Place: block.Place}, "the format "+name.Text+" is built in", "give this one another name")
	case declared:
		return declare(r, block)
	case builtIn == nil:
		r.Fail(name, fmt.Sprintf("there is no format %q", name.Text), "use one of "+known+", or declare it in formats:")
	}
	return builtIn
}

func declare(r *rule.Reader, block rule.Filter) *recordfile.Format {
	declaration, places := recordfile.Declaration{}, map[string]rule.Place{}
	for _, entry := range block.Entries {
		if entry.Value.Pending {
			return nil
		}
		declaration[entry.Name], places[entry.Name] = entry.Value.Text, entry.Value.Place
	}
	format, mistake := recordfile.Declare(declaration)
	if mistake != nil {
		r.Fail(rule.Value{Place: cmp.Or(places[mistake.Entry], block.Place)}, mistake.Err.Error(),
			`a format looks like { name Record: "<user>:<limit:int>:<note:text?>" Key: "user" }`)
	}
	return format
}
