package services

import (
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/action/packages"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/rule"
)

const restartTimeout = 10 * time.Minute

// assertion is what a rule that keeps a service running may say beyond that.
type assertion struct {
	// given is false if the rule has none of these options.
	given    bool
	packages []rule.Action
	probe    probe
	// onChange is systemctl's verb for taking up a change.
	onChange string
	// restart, unless nil, takes the place of systemd.
	restart *shell.Command
}

func readAssertion(r *rule.Reader, verbs []string) assertion {
	a := assertion{probe: readProbe(r), onChange: r.Choice("onchange", "restart", "restart", "reload")}
	for _, name := range members(r.All("package")) {
		a.packages = append(a.packages, readPackage(r, name))
	}
	if v, ok := r.Value("restart"); ok {
		a.restart = new(shell.Read(r, v, restartTimeout))
		at := rule.Value{Place: v.Place}
		if a.probe.ports == nil && a.probe.check == nil {
			r.Fail(at, "with restart=, nothing tells whether the service runs", "add port= or check=")
		}
		if len(verbs) > 1 || len(r.All("onchange")) > 0 {
			r.Fail(at, "restart= takes the place of systemd, which enable, disable and onchange= need", "remove one or the other")
		}
	}
	for _, option := range r.Rule.Options {
		if !slices.Contains([]string{"package", "port", "check", "wait", "settle", "onchange", "restart"}, option.Name) {
			continue
		}
		pending := slices.ContainsFunc(r.All("action"), func(v rule.Value) bool { return v.Pending })
		if a.given = true; !slices.Contains(verbs, "start") {
			r.Fail(rule.Value{Place: option.Place, Pending: pending}, option.Name+"= is for a rule that keeps its service running",
				"use action=start, or remove the option")
		}
	}
	return a
}

// readPackage compiles the rule of packages for which package= stands.
func readPackage(r *rule.Reader, name rule.Value) rule.Action {
	install := rule.Option{Place: name.Place, Name: "action", Value: rule.Value{Place: name.Place, Text: "install"}}
	inner := rule.NewReader(rule.Rule{Section: packages.Section, Place: name.Place, Subject: name, Options: []rule.Option{install}}, r.Policy)
	action := packages.Section.Compile(inner)
	for _, p := range inner.Finish() {
		if p.Warning {
			r.Warn(p.Place, p.Problem, p.Remedy)
		} else {
			r.Fail(rule.Value{Place: p.Place}, p.Problem, p.Remedy)
		}
	}
	return action
}

// members cuts values at their commas.
func members(values []rule.Value) []rule.Value {
	var all []rule.Value
	for _, v := range values {
		for text := range strings.SplitSeq(v.Text, ",") {
			all = append(all, rule.Value{Place: v.Place, Text: text, Gaps: v.Gaps, Pending: v.Pending})
		}
	}
	return all
}
