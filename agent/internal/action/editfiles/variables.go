package editfiles

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/rule"
)

const (
	argumentRemedy = "define it in control, or write $(dollar) for a $ that is meant for the file"
	templateRemedy = "define it in control, or name it in LeaveVariables if it is meant for the file"
)

// guardGaps makes a command fail, if it is reached, when a variable that gave no text would change its meaning.
func (c *compiler) guardGaps(edit rule.Edit, do operation) operation {
	if !slices.ContainsFunc(edit.Arguments, func(v rule.Value) bool { return len(v.Gaps) > 0 }) {
		return do
	}
	// The file may turn out to be a script, so only what would fail even there is certain.
	if gap, ok := c.action.misspelt(edit, shell.File{Path: "/a.sh", Content: c.blockText}); ok && !argument(edit).Pending {
		c.Warn(edit.Place, fmt.Sprintf("the rule will fail while the variable %q is undefined", gap.Name), remedyFor(gap, argumentRemedy))
	}
	if i := slices.IndexFunc(argument(edit).Gaps, func(g rule.Gap) bool { return !g.Undefined }); i >= 0 && choosesLines(edit.Command) {
		do = refuseChange(do, argument(edit).Gaps[i].Name)
	}
	named := instruction{command: edit.Command, place: edit.Place}
	return func(e *editor) error {
		gap, ok := c.action.misspelt(edit, shell.File{Path: e.file.object, Content: e.String})
		switch {
		case !ok:
			return do(e)
		case encloses(edit.Command):
			return named.failed(undefined(gap, argumentRemedy))
		}
		return undefined(gap, argumentRemedy)
	}
}

// blockText is the arguments of the block's commands, one on each line.
func (c *compiler) blockText() string {
	var text strings.Builder
	for edit := range rule.EveryEdit(c.Rule.Edits) {
		for _, v := range edit.Arguments {
			text.WriteString(v.Text + "\n")
		}
	}
	return text.String()
}

func (a *action) misspelt(edit rule.Edit, file shell.File) (rule.Gap, bool) {
	if edit.Command == "RunScript" || edit.Command == "SetScript" {
		name := shell.UndefinedIn(argument(edit), a.useShell)
		return rule.Gap{Name: name}, name != ""
	}
	for _, v := range edit.Arguments {
		if gap, ok := file.Misspelt(v); ok {
			return gap, true
		}
	}
	return rule.Gap{}, false
}

func undefined(gap rule.Gap, remedy string) error {
	return fmt.Errorf("the variable %q is undefined; %s", gap.Name, remedyFor(gap, remedy))
}

func remedyFor(gap rule.Gap, otherwise string) string {
	if gap.Meant != "" {
		return "did you mean " + gap.Meant + "? If not, " + otherwise
	}
	return otherwise
}

// choosesLines is true for a command whose first argument says which lines to delete or rewrite.
func choosesLines(command string) bool {
	return strings.HasPrefix(command, "DeleteLines") || strings.Contains(command, "CommentLines") ||
		command == "ReplaceAll" || command == "ReplaceFirst"
}

// refuseChange is for a pattern that lacks a variable's value, and so fits other lines than it was written for.
func refuseChange(do operation, variable string) operation {
	return func(e *editor) error {
		before := e.String()
		if err := do(e); err != nil || e.String() == before {
			return err
		}
		return fmt.Errorf("the variable %q is empty, so other lines would be changed than were meant; give it a value, or guard the command", variable)
	}
}
