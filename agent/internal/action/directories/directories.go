// Package directories carries out the directories section: a folder must exist, with the given access.
package directories

import (
	"context"
	"fmt"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/attribute"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Section describes directories, for the table of sections.
var Section = &rule.Section{
	Name: "directories", Syntax: rule.Paths, Compile: compile,
	Options:   "mode owner group rxdirs flags",
	PartOrder: 2, Idempotent: true,
}

type action struct {
	path   string
	wanted attribute.Wanted
}

func compile(r *rule.Reader) rule.Action {
	return &action{path: selection.Subject(r), wanted: attribute.Read(r)}
}

// Plan implements rule.Action.
func (a *action) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	goal, err := a.wanted.Resolve()
	if err != nil {
		return rule.ByChange, err
	}
	e, err := host.FS.Stat(a.path)
	step := plan.Step{Object: a.path}
	switch {
	case err != nil:
		step.Err = err
	case e.Type == safefs.Missing:
		step.Changes = []plan.Change{plan.Mkdir{File: e, Access: goal.New(safefs.Folder)}}
	case e.Type == safefs.Folder:
		step.Changes = goal.Fix(e)
	default:
		step.Err = fmt.Errorf("%s is a %s, not a folder; move it away, as a disable rule can", a.path, e.Type)
	}
	host.Submit(step)
	return rule.ByChange, nil
}

// Claims implements claim.Claimer.
func (a *action) Claims(func(string) bool) []claim.Claim {
	folder := claim.At(a.path, safefs.Folder)
	return []claim.Claim{
		{Kind: claim.Creation, Does: "makes the folder %s", Files: folder},
		{Kind: claim.Access, Files: folder, Wanted: a.wanted},
	}
}
