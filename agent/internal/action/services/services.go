// Package services keeps systemd units running or stopped, and enabled or disabled. A rule may also
// drive its service's packages and files, check its behaviour, and put back a change that broke it.
package services

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/action/packages"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/rule"
)

// Section describes services, for the table of sections.
var Section = &rule.Section{
	Name: "services", Syntax: rule.Names, Compile: compile,
	Options:  "action package port check wait settle onchange restart owner group umask noabspath cpu memory io disk",
	HasParts: true, Idempotent: true, QuotesPrograms: true, VerifySkips: "the host's services are not in the view",
}

type action struct {
	unit string
	// verbs are systemctl's, in the order in which they are carried out.
	verbs []string
	assertion
}

// compile reads a rule of services.
func compile(r *rule.Reader) rule.Action {
	unit := r.Rule.Subject
	if !regexp.MustCompile(`^\w[\w:.@\\-]*$`).MatchString(unit.Text) {
		r.Fail(unit, fmt.Sprintf("%q is not the name of a unit", unit.Text), "name one unit, such as nginx or fstrim.timer")
	}
	if regexp.MustCompile(`@(\.[a-z]+)?$`).MatchString(unit.Text) && !unit.Pending {
		r.Warn(unit.Place, unit.Text+" is a template, which has no state, so this rule fails", "name an instance, as in getty@tty1")
	}
	if slices.ContainsFunc(r.All("action"), func(v rule.Value) bool { return strings.EqualFold(v.Text, "throttle") }) {
		return readThrottle(r)
	}
	var atBoot, now string
	values := r.All("action")
	if len(values) == 0 {
		now = "start"
	}
	for _, v := range values {
		for word := range strings.SplitSeq(v.Text, ",") {
			v.Text = word
			verb := r.OneOf(v, "action", "", "start", "stop", "restart", "reload", "enable", "disable", "throttle")
			if verb == "throttle" {
				r.Fail(v, "throttle cannot be joined to another action", "give it a rule of its own")
			}
			slot := &now
			if verb == "enable" || verb == "disable" {
				slot = &atBoot
			}
			if verb != "" && *slot != "" && *slot != verb {
				r.Fail(v, fmt.Sprintf("one rule cannot both %s and %s a unit", *slot, verb), "keep one of them")
			}
			*slot = verb
		}
	}
	verbs := slices.DeleteFunc([]string{atBoot, now}, func(verb string) bool { return verb == "" })
	return action{unit.Text, verbs, readAssertion(r, verbs)}
}

// Drives implements rule.Driver.
func (a action) Drives() bool { return slices.Contains(a.verbs, "start") }

func (a action) Destroys() bool {
	return slices.Contains(a.verbs, "stop") || slices.Contains(a.verbs, "restart")
}

func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	if a.given || host.Parts != nil {
		return a.assert(ctx, host)
	}
	c := &change{action: a, host: host}
	if err := c.bringUp(ctx, ""); err != nil && !errors.Is(err, errUndecided) {
		return rule.Unknown, nil
	}
	return rule.ByChange, nil
}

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

// Claims implements claim.Claimer.
func (a action) Claims(isFolder func(string) bool) []claim.Claim {
	unit := "the unit " + strings.TrimSuffix(a.unit, ".service")
	var claims []claim.Claim
	for _, verb := range a.verbs {
		c := claim.Claim{Kind: claim.Setting, Object: unit, Value: strings.TrimPrefix(verb, "re"), Does: verb + "s %s"}
		if verb == "enable" || verb == "disable" {
			c.Object += " at boot"
		}
		if verb != "reload" {
			claims = append(claims, c)
		}
	}
	for _, needed := range a.packages {
		if claimer, ok := needed.(claim.Claimer); ok {
			claims = append(claims, claimer.Claims(isFolder)...)
		}
	}
	return claims
}
