package editfiles

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/host/selection"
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
	} else if i >= 0 && edit.Command == "LocateLineMatching" {
		do = doubtPosition(do, argument(edit).Gaps[i].Name)
	}
	named := instruction{command: edit.Command, place: edit.Place}
	return func(e *editor) error {
		gap, ok := c.action.misspelt(edit, shell.File{Path: e.file.object, Content: e.String})
		err := unread(edit.Arguments...)
		if ok {
			err = undefined(gap, argumentRemedy)
		}
		switch {
		case err == nil:
			return do(e)
		case encloses(edit.Command):
			return named.failed(err)
		}
		return err
	}
}

// unread refuses text that lacks what a function should have given.
func unread(values ...rule.Value) error {
	for _, v := range values {
		if err := v.Unread(); err != nil {
			return fmt.Errorf("%w; %s", err, rule.UnreadRemedy)
		}
	}
	return nil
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
		strings.HasSuffix(command, "ToLineMatching") || command == "ReplaceAll" || command == "ReplaceFirst"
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

// doubtPosition is refuseChange for a search. It changes nothing itself, so the commands after it are refused.
func doubtPosition(do operation, variable string) operation {
	return func(e *editor) error {
		err := do(e)
		if err == nil {
			e.locatedWithout = variable
		}
		return err
	}
}

// template expands the variables in a file, but for those of LeaveVariables.
type template struct {
	// left are names, with wildcards.
	left      []string
	reference *regexp.Regexp
}

func newTemplate(left []string) template {
	return template{left: left, reference: regexp.MustCompile(`\$(\([^$(){}]+\)|\{[^$(){}]+\})`)}
}

func nameIn(reference string) string { return reference[len("$(") : len(reference)-len(")")] }

func (t template) leaves(reference string) bool {
	return slices.ContainsFunc(t.left, func(pattern string) bool { return selection.Match(pattern, nameIn(reference)) })
}

// expand returns a line with its variables replaced. Its Gaps are those that were not.
func (t template) expand(line string, expand func(string) rule.Value) (whole rule.Value) {
	add := func(part rule.Value) { whole.Text, whole.Gaps = whole.Text+part.Text, append(whole.Gaps, part.Gaps...) }
	done := 0
	for _, at := range t.reference.FindAllStringIndex(line, -1) {
		if reference := line[at[0]:at[1]]; t.leaves(reference) {
			add(expand(line[done:at[0]]))
			add(rule.Value{Text: reference})
			done = at[1]
		}
	}
	add(expand(line[done:]))
	return whole
}

// expandVariables compiles ExpandVariables.
func (c *compiler) expandVariables() operation {
	t := newTemplate(c.action.leftVariables)
	return func(e *editor) (err error) {
		file := shell.File{Path: e.file.object, Content: sync.OnceValue(e.String)}
		e.rewriteAll(func(line string) string {
			expanded := t.expand(line, e.file.host.Policy.Expand)
			if gap, ok := file.Misspelt(expanded); ok && err == nil {
				err = undefined(gap, templateRemedy)
			} else if err == nil {
				err = unread(expanded)
			}
			return expanded.Text
		})
		return err
	}
}

// Variables is what checking knows of a policy's variables.
type Variables interface {
	Expand(text string) rule.Value
	// Assigns is true for a variable that the policy itself gives a value.
	Assigns(name string) bool
}

// CheckTemplates warns of the variables that ExpandVariables would take from elsewhere than the policy, or not find.
// read gives the texts that a file has, or will have once it is copied. It does nothing for other actions.
func CheckTemplates(compiled rule.Action, variables Variables, read func(path string) []string) (warnings []rule.Problem) {
	a, ok := compiled.(*action)
	if !ok {
		return nil
	}
	paths := []string{a.path}
	for edit := range rule.EveryEdit(a.edits) {
		switch edit.Command {
		case "EmptyEntireFilePlease":
			paths = nil
		case "InsertFile", "AppendIfNoSuchLinesFromFile", "ForEachLineIn":
			paths = append(paths, argument(edit).Text)
		case "ExpandVariables":
			for _, path := range paths {
				for _, text := range read(path) {
					warnings = append(warnings, a.checkTemplate(edit.Place, text, variables)...)
				}
			}
		}
	}
	return warnings
}

func (a *action) checkTemplate(place rule.Place, text string, variables Variables) (warnings []rule.Problem) {
	t, file := newTemplate(a.leftVariables), shell.File{Path: a.path, Content: func() string { return text }}
	told := map[string]bool{}
	warn := func(problem, remedy string) {
		if !told[problem] && len(told) < maxTemplateWarnings {
			told[problem], warnings = true, append(warnings, rule.Problem{Place: place, Problem: problem, Remedy: remedy, Warning: true})
		}
	}
	for line := range strings.Lines(text) {
		if gap, ok := file.Misspelt(t.expand(line, variables.Expand)); ok {
			warn(fmt.Sprintf("the rule will fail while the file's variable %q is undefined", gap.Name), remedyFor(gap, templateRemedy))
		}
		for _, reference := range t.reference.FindAllString(line, -1) {
			name, value := nameIn(reference), variables.Expand(reference)
			if _, undefined := value.Undefined(); !undefined && !value.Pending && !t.leaves(reference) && !variables.Assigns(name) && name != "dollar" {
				warn("the file's "+reference+" is replaced by a built-in or environment value of the agent",
					fmt.Sprintf("add LeaveVariables %q if it is meant for the file, or else use a variable that control assigns", name))
			}
		}
	}
	return warnings
}

const maxTemplateWarnings = 100
