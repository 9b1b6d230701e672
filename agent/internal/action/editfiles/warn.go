package editfiles

import (
	"fmt"
	"strings"

	"homeostat/agent/internal/rule"
)

// warning compiles the commands that only report.
func (c *compiler) warning(edit rule.Edit) operation {
	test, ok := strings.CutPrefix(edit.Command, "WarnIf")
	if !ok {
		return nil
	}
	holds, warning := c.condition(test, argument(edit)), fmt.Sprintf("%s %q", finding(test), argument(edit).Text)
	return func(e *editor) error {
		yes, err := holds(e)
		if yes && err == nil {
			e.warnings = append(e.warnings, warning)
		}
		return err
	}
}

func finding(test string) string {
	switch test {
	case "NoSuchLine":
		return "has no line"
	case "ContainsString":
		return "contains"
	case "ContainsFile":
		return "contains the content of"
	}
	if kind, ok := strings.CutPrefix(test, "NoLine"); ok {
		return "has no line " + strings.ToLower(kind)
	}
	return "has a line " + strings.ToLower(strings.TrimPrefix(test, "Line"))
}
