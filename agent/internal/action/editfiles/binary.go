package editfiles

import (
	"fmt"
	"strings"

	"homeostat/agent/internal/rule"
)

// binary compiles the commands of EditMode "Binary", where the whole file is one line and nothing in it may move.
func (c *compiler) binary(edit rule.Edit) operation {
	switch edit.Command {
	case "WarnIfContainsString", "WarnIfContainsFile":
		return c.warning(edit)
	case "ReplaceAll":
		pattern, with := c.search(edit.Arguments[0]), edit.Arguments[1].Text
		return func(e *editor) (err error) {
			e.lines[0].text = pattern.ReplaceAllStringFunc(e.lines[0].text, func(found string) string {
				if len(with) > len(found) {
					err = fmt.Errorf("%q is longer than %q, and a binary file cannot grow", with, found)
					return found
				}
				return with + strings.Repeat(" ", len(found)-len(with))
			})
			return err
		}
	}
	c.refuse(edit, edit.Command+` works on lines, which EditMode "Binary" does not have`,
		"use only ReplaceAll, WarnIfContainsString and WarnIfContainsFile on a binary file")
	return nothing
}
