// Package services keeps systemd units running or stopped, and enabled or disabled. A rule may also
// drive its service's packages and files, check its behaviour, and put back a change that broke it.
package services

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

type action struct {
	unit string
	// verbs are systemctl's, in the order in which they are carried out.
	verbs []string
	assertion
}

// Compile reads a rule of services.
func Compile(r *rule.Reader) rule.Action {
	unit := r.Rule.Subject
	if !regexp.MustCompile(`^\w[\w:.@\\-]*$`).MatchString(unit.Text) {
		r.Fail(unit, fmt.Sprintf("%q is not the name of a unit", unit.Text), "name one unit, such as nginx or fstrim.timer")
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

func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Verdict, error) {
	if a.given || host.Parts != nil {
		return a.assert(ctx, host)
	}
	before, err := observe(ctx, host, a.unit)
	if err != nil {
		return rule.ByChange, err
	}
	step := plan.Step{Object: a.unit}
	for _, verb := range a.verbs {
		needed, err := before.needs(verb)
		if err != nil {
			return rule.ByChange, fmt.Errorf("cannot %s %s: %w", verb, a.unit, err)
		}
		if needed {
			step.Changes = append(step.Changes, systemctl(verb, a.unit))
		}
	}
	if len(step.Changes) == 0 || !host.Submit(step).Applied {
		return rule.ByChange, nil
	}
	if err := a.confirm(ctx, host); err != nil {
		return rule.Unknown, err
	}
	return rule.Yes, nil
}

// confirm fails a repair that the next run would only have to make again.
func (a action) confirm(ctx context.Context, host *rule.Host) error {
	after, err := observe(ctx, host, a.unit)
	if err != nil {
		return err
	}
	for _, verb := range a.verbs {
		if needed, _ := after.needs(verb); needed && verb != "restart" && verb != "reload" {
			return fmt.Errorf("%s is %s and %s after systemctl %s: see systemctl status %[1]s", a.unit, after.active, after.file, verb)
		}
	}
	return nil
}
