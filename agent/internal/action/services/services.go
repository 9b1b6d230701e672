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

	"homeostat/agent/internal/rule"
)

// Section describes services, for the table of sections.
var Section = &rule.Section{
	Name: "services", Syntax: rule.Names, Compile: compile,
	Options:  "action package port check wait settle onchange restart owner group umask noabspath",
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
	var atBoot, now string
	values := r.All("action")
	if len(values) == 0 {
		now = "start"
	}
	for _, v := range values {
		for word := range strings.SplitSeq(v.Text, ",") {
			v.Text = word
			verb := r.OneOf(v, "action", "", "start", "stop", "restart", "reload", "enable", "disable")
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
