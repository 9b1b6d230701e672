// Package editfiles carries out the editfiles section. A block is compiled into instructions, which
// work on a copy of the file in memory. They are repeated until the copy stays as it is, and only
// then is it written, so that an edit that would not converge never reaches the disk.
package editfiles

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Section describes editfiles, for the table of sections.
var Section = &rule.Section{
	Name: "editfiles", Syntax: rule.EditBlocks, Compile: compile,
	PartOrder: 5, Idempotent: true, EditsContent: true,
}

// action is a compiled block.
type action struct {
	settings
	path    string
	program []instruction
	// edits are the commands as written, for Claims.
	edits []rule.Edit
	// inGroups are the classes of DefineInGroup.
	inGroups []string
}

func compile(r *rule.Reader) rule.Action {
	a := &action{edits: r.Rule.Edits, path: r.Path(r.Rule.Subject)}
	c := compiler{Reader: r, action: a}
	c.defaults()
	c.settings(r.Rule.Edits)
	c.warnOfGrowth(r.Rule.Edits)
	a.program = c.program(r.Rule.Edits)
	return a
}

// Defines implements rule.Definer.
func (a *action) Defines() []string {
	return slices.Concat(a.inGroups, a.selection.Defines())
}

// Plan implements rule.Action.
func (a *action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	paths, err := a.selection.Roots(host, a.path)
	if err != nil {
		return rule.ByChange, err
	}
	if len(paths) == 0 {
		host.Submit(a.missing(a.path, "no file fits the wildcard"))
	}
	for _, path := range paths {
		if path != a.path && placing.IsKept(path) {
			continue
		}
		if err := a.visit(ctx, host, path); err != nil {
			host.Submit(plan.Step{Object: path, Err: err})
		}
	}
	return rule.ByChange, ctx.Err()
}

func (a *action) visit(ctx context.Context, host *rule.Host, path string) error {
	entry, err := host.FS.Stat(path)
	switch {
	case err != nil:
		return err
	case entry.Type == safefs.Folder && a.selection.Depth == 0:
		return fmt.Errorf(`%s is a folder; add Recurse "1" to edit the files in it`, path)
	case entry.Type == safefs.Folder:
		return a.selection.Walk(ctx, host, entry, selection.Visitor{Visit: func(found selection.Found) error {
			if found.Type != safefs.Plain || placing.IsKept(found.Path) {
				return nil
			}
			return a.edit(host, found.Path, found.Entry)
		}})
	case !entry.Exists() && !a.autoCreate:
		host.Submit(a.missing(path, "there is no such file, and the block has no AutoCreate"))
		return nil
	case !entry.Exists():
		return a.edit(host, path, entry)
	case entry.Type != safefs.Plain:
		return fmt.Errorf("%s is a %s, and only plain files are edited", path, entry.Type)
	case !a.selection.Chooses(host, entry):
		return nil
	}
	return a.edit(host, path, entry)
}

func (a *action) missing(path, why string) plan.Step {
	if a.warnIfMissing {
		return plan.Step{Object: path, Wrong: "is missing"}
	}
	return plan.Step{Object: path, Skipped: why}
}

// edit brings one file, or its absence, to what the block makes of it.
func (a *action) edit(host *rule.Host, path string, entry safefs.Entry) error {
	t := target{action: a, host: host, object: path}
	if err := t.load(entry); err != nil {
		return err
	}
	out, err := t.firstOutcome()
	if err == nil && out.scripted {
		out, err = t.withScripts()
	}
	if errors.Is(err, errReported) {
		return nil
	}
	if err != nil {
		return err
	}
	step := plan.Step{Object: path, Changes: t.changesTo(out.content), Wrong: strings.Join(out.warnings, "; "), Define: out.classes, Note: out.aborted}
	if step.Changes != nil || step.Wrong+step.Note != "" || step.Define != nil {
		host.Submit(step)
	}
	return nil
}
