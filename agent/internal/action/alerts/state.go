package alerts

import (
	"context"
	"errors"
	"slices"
	"time"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
	"homeostat/internal/class/spelling"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/state/statefile"
)

// maxMinutes is ten years.
const maxMinutes = 10 * 366 * 24 * 60

type setState struct {
	change plan.SetState
	// reset starts the time afresh for a class that is already set.
	reset bool
}

func compileSetState(r *rule.Reader, arguments []rule.Value) rule.Action {
	minutes := r.Number(arguments[1], "minutes", 1, 1, maxMinutes)
	return setState{
		change: plan.SetState{Class: className(r, arguments[0]), Length: time.Duration(minutes) * time.Minute},
		reset:  arguments[2].Text != "" && r.OneOf(arguments[2], "the last argument", "", "Preserve", "Reset") == "Reset",
	}
}

func (s setState) Defines() []string { return []string{s.change.Class} }

func (s setState) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	isSet, err := isKept(host, s.change.Class)
	if err != nil {
		return rule.Unknown, err
	}
	step := plan.Step{Object: "class " + s.change.Class, Define: s.Defines()}
	if s.reset || !isSet {
		step.Changes = []plan.Change{s.change}
	}
	host.Submit(step)
	return rule.ByChange, nil
}

type unsetState plan.UnsetState

func compileUnsetState(r *rule.Reader, arguments []rule.Value) rule.Action {
	return unsetState{Class: className(r, arguments[0])}
}

func (u unsetState) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	isSet, err := isKept(host, u.Class)
	if isSet {
		host.Submit(plan.Step{Object: "class " + u.Class, Changes: []plan.Change{plan.UnsetState(u)}})
	}
	return rule.ByChange, err
}

// isKept takes a damaged file for an empty one, of which the run warned when it began.
func isKept(host *rule.Host, class string) (bool, error) {
	kept, err := state.Classes(host.Dirs, host.Now())
	if errors.Is(err, statefile.ErrDamaged) {
		err = nil
	}
	return slices.Contains(kept, class), err
}

func className(r *rule.Reader, v rule.Value) string {
	switch err := state.ValidClass(v.Text); {
	case err != nil:
		r.Fail(v, err.Error(), "name one class, such as mail_flood")
	case v.Text == "any" || timeclass.Valid(v.Text):
		r.Fail(v, v.Text+" is a built-in class", "choose a name of your own")
	case spelling.FromFeed(v.Text):
		r.Warn(v.Place, v.Text+" has the form of one of envd's classes, which only envd should set", "choose a name of your own")
	}
	return v.Text
}
