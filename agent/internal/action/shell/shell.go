// Package shell carries out shellcommands, and reads the options of any command that a policy runs.
package shell

import (
	"context"
	"strconv"
	"time"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Section describes shellcommands, for the table of sections.
var Section = &rule.Section{
	Name: "shellcommands", Syntax: rule.Commands, Compile: compile,
	Options:   "timeout useshell umask background preview noabspath" + rule.CommandOptions,
	Recurring: true,
}

type action struct{ command Command }

// compile reads a rule of shellcommands.
func compile(r *rule.Reader) rule.Action {
	c := Read(r, r.Rule.Subject, lockLifetime(r))
	c.run.Command.Background = r.Bool("background", false)
	for _, option := range r.Rule.Options {
		if c.run.Command.Background && (option.Name == "define" || option.Name == "elsedefine") {
			r.Warn(option.Place, option.Name+"= tells only whether a background command could be started",
				"remove background=true to go by its exit status")
		}
	}
	if r.Bool("preview", false) {
		r.Warn(r.Rule.Place, "preview=true has no effect: a dry run never runs shellcommands", "remove the option")
	}
	return action{c}
}

// lockLifetime is the rule's ExpireAfter, when another agent would end this one anyway.
func lockLifetime(r *rule.Reader) time.Duration {
	setting, _ := r.Policy.Setting("ExpireAfter")
	for _, option := range r.Rule.Options {
		if option.Name == "expireafter" {
			setting = option.Value
		}
	}
	if minutes, err := strconv.Atoi(setting.Text); err == nil && minutes > 0 {
		return time.Duration(min(minutes, maxTimeout/60)) * time.Minute
	}
	return 2 * time.Hour
}

func (a action) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	run, err := a.command.Change()
	if err != nil {
		return rule.No, err
	}
	switch result := host.Submit(plan.Step{Object: run.Command.String(), Changes: []plan.Change{run}}); {
	case result.Err != nil:
		return rule.No, nil
	case result.Applied:
		return rule.Yes, nil
	}
	return rule.Unknown, nil
}
