package records

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/action/records/recordfile"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
)

// Section describes records, for the table of sections.
var Section = &rule.Section{
	Name: "records", Syntax: rule.Paths, Compile: compile,
	Options:   "assert retract protect format validate create action backup repository others",
	PartOrder: 6, Idempotent: true, EditsContent: true,
}

func compile(r *rule.Reader) rule.Action {
	a := &action{
		path:     r.Path(r.Rule.Subject),
		others:   recordfile.Others(r.Choice("others", "", string(recordfile.KeepOthers), string(recordfile.RemoveOthers))),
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
	a.readCreate(r)
	if len(r.All("protect"))+len(r.All("assert"))+len(r.All("retract")) == 0 {
		r.Fail(rule.Value{Place: r.Rule.Place}, "the rule names no record", `add assert="record", retract="key" or protect="record"`)
	}
	if a.format != nil {
		a.readClaims(r)
	}
	return a
}

// readCreate takes true, false, or the mode of the new file.
func (a *action) readCreate(r *rule.Reader) {
	v, ok := r.Value("create")
	if !ok {
		return
	}
	if mode, err := strconv.ParseUint(v.Text, 8, 9); err == nil && len(v.Text) >= 3 {
		a.create, a.mode = true, uint32(mode)
		return
	}
	if a.create = r.Truth(v, "create", false); a.create && a.format != nil {
		var sure bool
		if a.mode, sure = a.format.Mode(); !sure {
			r.Warn(v.Place, "create=true makes a file of this format that only its owner can read", "write create=600 if that is right, or create=644 if other users read it")
		}
	}
}

func (a *action) readClaims(r *rule.Reader) {
	if v, ok := r.Value("others"); ok && !a.format.TakesOthers() {
		r.Fail(v, "no key of this format repeats, so others= has no meaning", "remove the option")
	}
	if a.others == recordfile.KeepOthers {
		for _, v := range r.All("assert") {
			a.format.LetRepeat(v.Text)
		}
	}
	var values []rule.Value
	for _, verb := range []recordfile.Verb{recordfile.Protect, recordfile.Assert, recordfile.Retract} {
		for _, v := range r.All(string(verb)) {
			if claim, ok := a.readClaim(r, verb, v); ok {
				a.claims, values = append(a.claims, claim), append(values, v)
			}
		}
	}
	a.claims = a.format.Together(a.claims, a.others)
	for i, v := range values {
		claim := a.claims[i]
		if j := slices.IndexFunc(a.claims[:i], claim.Contradicts); j >= 0 {
			r.Fail(v, fmt.Sprintf("%s contradicts %s", claim, a.claims[j]), "remove one of them")
		}
		if remedy, unknown := a.format.Unknown(claim); unknown && len(a.validators) == 0 {
			r.Warn(v.Place, fmt.Sprintf("the keyword of %s is not known, so the rule will not add it", claim), remedy)
		}
		if claim.Verb == recordfile.Assert && claim.Accumulates() && len(r.All("others")) == 0 {
			r.Warn(v.Place, fmt.Sprintf("%s adds to the values that the file has, and removes none", claim), "add others=keep if that is meant, or else others=remove")
		}
	}
}

func (a *action) readClaim(r *rule.Reader, verb recordfile.Verb, v rule.Value) (recordfile.Claim, bool) {
	if v.Pending {
		return recordfile.Claim{}, false
	}
	if err := v.Unread(); err != nil {
		r.Stop(v, fmt.Sprintf("in %s=, %v", verb, err), rule.UnreadRemedy)
		return recordfile.Claim{}, false
	}
	// Without its variable, a key would stand for other records.
	if i := slices.IndexFunc(v.Gaps, func(g rule.Gap) bool { return g.Undefined || verb != recordfile.Assert }); i >= 0 {
		r.Fail(v, fmt.Sprintf("%s= holds the empty or undefined variable %q", verb, v.Gaps[i].Name),
			"give it a value in control, or write $(dollar) for a $ that is meant for the file")
		return recordfile.Claim{}, false
	}
	claim, err := a.format.Claim(verb, v.Text)
	if err != nil {
		r.Fail(v, fmt.Sprintf("cannot %s %q: %v", verb, v.Text, err), "write the record as the file would have it: "+a.format.Shape())
		return claim, false
	}
	if slices.ContainsFunc(v.Data, func(s command.Span) bool {
		return s.End > s.Start && s.End-s.Start < len(v.Text) && !claim.InOneField(recordfile.Span(s))
	}) {
		r.Fail(v, fmt.Sprintf("a value from the host reaches beyond one field of %q", v.Text), "give each field a variable of its own")
	}
	return claim, true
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

// Claims implements claim.Claimer.
func (a *action) Claims(func(string) bool) []claim.Claim {
	if a.warnOnly {
		return nil
	}
	file := claim.At(a.path, safefs.Plain)
	var claims []claim.Claim
	edits := false
	for _, c := range a.claims {
		edits = edits || c.Verb != recordfile.Protect
		claims = append(claims, claim.Claim{
			Kind: claim.Record, Object: a.path + " " + c.Bucket(), Value: c.String(), Record: c,
			Does: "has " + claim.Quote(c.String()) + " for %s", Files: file,
		})
		if c.Verb == recordfile.Assert {
			claims = append(claims, claim.Claim{Kind: claim.RecordLine, Value: c.Text, Does: "has " + claim.Quote(c.String()) + " for %s", Files: file})
		}
	}
	if edits {
		claims = append(claims, claim.Claim{Kind: claim.Edit, Does: "edits %s", Files: file}, claim.Claim{
			Kind: claim.RecordRemoval, Does: "changes or retracts %s", Files: file,
			Removes: func(line string) bool { return a.format.Displaces(line, a.claims) },
		})
	}
	if edits && a.create {
		claims = append(claims, claim.Claim{Kind: claim.Creation, Does: "creates %s", Files: file})
	} else if slices.ContainsFunc(a.claims, func(c recordfile.Claim) bool { return c.Verb != recordfile.Retract }) {
		claims = append(claims, claim.Claim{Kind: claim.Creation, Does: "keeps records in %s", Files: file})
	}
	return claims
}
