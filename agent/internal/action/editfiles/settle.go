package editfiles

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

// maxPasses bounds the search for content that the block leaves alone. Sound blocks often need two
// passes, as when one deletes a line and appends it again, after another that the first pass added.
const maxPasses = 4

// outcome is what a block makes of a file.
type outcome struct {
	content, aborted  string
	warnings, classes []string
	scripted          bool
}

// settle applies the block in memory until it changes nothing more, so that the next run has nothing
// to do. It runs no scripts. fresh says that content is already the result of a pass.
func (t *target) settle(content string, fresh bool) (outcome, error) {
	out := outcome{content: content}
	var again int // The first line that the second pass changes.
	for pass := 1; ; pass++ {
		e := newEditor(t, out.content)
		e.fresh = fresh || pass > 1
		if err := e.runAll(); err != nil {
			return outcome{}, err
		}
		if pass == 1 {
			out.warnings, out.scripted, out.aborted = e.warnings, e.scripted, e.aborted
		}
		next := e.String()
		if pass == 2 {
			again = firstDifference(out.content, next)
		}
		if pass == 1 || next != out.content {
			out.classes = append(out.classes, e.classes...)
		}
		switch {
		case next == out.content:
			return out, nil
		case e.cumulative != nil && e.cumulative.command == "ExpandVariables":
			return outcome{}, fmt.Errorf("the edits would not converge: the next run would expand what ExpandVariables on line %d leaves; "+
				"name the file's own variables in LeaveVariables", e.cumulative.place.Line)
		case e.cumulative != nil:
			return outcome{}, fmt.Errorf("the edits would not converge: %s on line %d would change the file again on the next run; %s",
				e.cumulative.command, e.cumulative.place.Line, convergenceRemedy)
		case pass == maxPasses:
			return outcome{}, fmt.Errorf("the edits would not converge: every run would change the file, the next at line %d; %s",
				again, convergenceRemedy)
		case len(next) > t.maxSize:
			return outcome{}, t.tooLarge("the edited file would have", int64(len(next)))
		}
		out.content = next
	}
}

const convergenceRemedy = "guard the edit with a BeginGroupIf... command, or use a pattern that its result does not match"

// isCumulative is true of the commands that change more of a file each time they run. Repeating one might reach a fixed
// point, but only after changing lines that it was never meant for.
func isCumulative(command string) bool {
	return command == "ReplaceFirst" || command == "ExpandVariables" ||
		strings.HasSuffix(command, "NLines") || strings.HasSuffix(command, "ToLineMatching")
}

// firstDifference returns a line's number, from 1.
func firstDifference(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return strings.Count(a[:same], "\n") + 1
}

// warnOfGrowth points out, before any run, an unconditional addition that nothing before it could undo or skip.
func (c *compiler) warnOfGrowth(edits []rule.Edit) {
	for _, edit := range edits {
		switch edit.Command {
		case "Append", "Prepend", "InsertLine", "InsertFile":
			c.Warn(edit.Place, edit.Command+" would add to the file on every run, so the rule will fail",
				"use AppendIfNoSuchLine or PrependIfNoSuchLine, or put it in a BeginGroupIfNoSuchLine group")
			return
		case "AutoCreate", "Backup", "AppendIfNoSuchLine", "PrependIfNoSuchLine":
		default:
			return
		}
	}
}

// firstOutcome settles the file as it was read, and refuses a result that rests on a doubtful reading.
func (t *target) firstOutcome() (outcome, error) {
	out, err := t.settleLineEnds()
	if err == nil && t.emptyInput != "" && substance(out.content) < substance(t.content) {
		err = fmt.Errorf("%s is empty, so nothing but comments would be left of the file; if that is meant, put a comment line in it", t.emptyInput)
	}
	return out, err
}

// substance ranks a text: 0 if it is blank, 1 if it has only comments, such as a header, and otherwise 2.
func substance(text string) (rank int) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, ";") && !strings.HasPrefix(line, "//") {
			return 2
		}
		rank = 1
	}
	return rank
}

// settleLineEnds deals with a CR that no LF follows. It may end a line, or be a character within one, and the
// program that reads the file decides which. So the block must come to the same either way, unless it converts the file.
func (t *target) settleLineEnds() (outcome, error) {
	if t.binary || strings.Count(t.content, "\r") == strings.Count(t.content, "\r\n") {
		return t.settle(t.content, false)
	}
	unix := func(text string) string { return regexp.MustCompile(`\r*\n|\r`).ReplaceAllString(text, "\n") }
	if slices.ContainsFunc(t.edits, func(edit rule.Edit) bool { return edit.Command == "FixEndOfLine" }) {
		return t.settle(unix(t.content), false)
	}
	out, err := t.settle(t.content, false)
	if err != nil {
		return out, err
	}
	other, err := t.settle(strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(t.content), false)
	if err != nil || !strings.Contains(t.content, "\n") || unix(out.content) != unix(other.content) || !slices.Equal(out.warnings, other.warnings) {
		return outcome{}, errors.New(`it has lines that end in CR alone, which most programs do not take for a line's end; add FixEndOfLine "unix" to convert it`)
	}
	return out, nil
}
