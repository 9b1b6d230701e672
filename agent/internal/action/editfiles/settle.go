package editfiles

import (
	"fmt"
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
		case e.crept != nil:
			return outcome{}, fmt.Errorf("the edits would not converge: %s on line %d would change the file again on the next run; %s",
				e.crept.command, e.crept.place.Line, convergenceRemedy)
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

// creeps is true of the commands that take a little more of a file each time. Repeating one might
// well come to rest, but only after eating what it was never meant for.
func creeps(command string) bool {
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
