package editfiles

import (
	"strings"

	"homeostat/agent/internal/rule"
)

// cursor compiles the commands that choose the current line.
func (c *compiler) cursor(edit rule.Edit) operation {
	v := argument(edit)
	toLast := always(func(e *editor) { e.at = max(0, len(e.lines)-1) })
	switch edit.Command {
	case "LocateLineMatching":
		return c.upTo(edit, func(e *editor, found int) { e.at = found })
	case "IncrementPointer":
		by := c.Number(v, edit.Command, 0, -maxLines, maxLines)
		return func(e *editor) error { return e.moveTo(e.at + by) }
	case "ResetSearch":
		if strings.EqualFold(v.Text, "EOF") {
			return toLast
		}
		n := c.Number(v, edit.Command, 1, 0, maxLines)
		return func(e *editor) error { return e.moveTo(n - 1) }
	case "GotoLastLine":
		return toLast
	case "SetSearchRegExp":
		c.Warn(edit.Place, "SetSearchRegExp has no effect, since every command that searches has its own pattern", "remove it")
		return nothing
	}
	return nil
}

// moveTo stops at the first line, which even an empty file may be asked for, and aborts beyond the last.
func (e *editor) moveTo(i int) error {
	if i > 0 && i >= len(e.lines) {
		return errAbort
	}
	e.at = max(0, i)
	return nil
}

// upTo is an operation that looks from the current line onwards for the command's pattern, and aborts without it.
func (c *compiler) upTo(edit rule.Edit, do func(e *editor, found int)) operation {
	matches := c.pattern(argument(edit))
	return func(e *editor) error {
		found := e.find(e.at, e.reach(e.at), matches)
		if found < 0 {
			return errAbort
		}
		do(e, found)
		return nil
	}
}
