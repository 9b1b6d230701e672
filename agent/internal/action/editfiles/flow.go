package editfiles

import (
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

// condition is a question about the file or the host.
type condition func(e *editor) (bool, error)

func nothing(*editor) error { return nil }

// encloses is true of groups and loops.
func encloses(command string) bool {
	return strings.HasPrefix(command, "BeginGroupIf") || command == "ForEachLineIn"
}

// flow compiles the commands that choose which others are carried out.
func (c *compiler) flow(edit rule.Edit) operation {
	v := argument(edit)
	switch edit.Command {
	case "ForEachLineIn":
		return c.loop(edit)
	case "BreakIfLineMatches":
		matches := c.pattern(v)
		return func(e *editor) error {
			if e.any(matches) {
				return errBreak
			}
			return nil
		}
	case "AbortAtLineMatching":
		matches := c.pattern(v)
		return always(func(e *editor) { e.barrier = matches })
	case "UnsetAbort":
		return always(func(e *editor) { e.barrier = nil })
	case "CatchAbort":
		return nothing
	case "DefineInGroup":
		names := v.Classes()
		c.action.inGroups = append(c.action.inGroups, names...)
		return always(func(e *editor) { e.classes = append(e.classes, names...) })
	}
	test, ok := strings.CutPrefix(edit.Command, "BeginGroupIf")
	if !ok {
		return nil
	}
	holds, body := c.condition(test, v), c.body(edit)
	group := instruction{command: edit.Command, place: edit.Place}
	return func(e *editor) error {
		switch yes, err := holds(e); {
		case err != nil:
			return group.failed(err)
		case yes:
			return e.run(body)
		}
		return nil
	}
}

func (c *compiler) body(edit rule.Edit) []instruction {
	c.depth++
	defer func() { c.depth-- }()
	return c.program(edit.Body)
}

func (c *compiler) loop(edit rule.Edit) operation {
	if c.inLoop {
		c.refuse(edit, "ForEachLineIn cannot stand inside another", "end the first loop with EndLoop")
	}
	c.inLoop, c.lineSet = true, true
	body := c.body(edit)
	c.inLoop = false
	return c.withLines(edit, func(e *editor, texts []string) error {
		for _, e.line = range texts {
			if err := e.run(body); err != nil {
				return err
			}
		}
		return nil
	})
}

// condition compiles what follows the "If" in a command's name, such as NoLineMatching.
func (c *compiler) condition(test string, v rule.Value) condition {
	opposite := strings.TrimPrefix(strings.TrimPrefix(test, "Not"), "No")
	if opposite != test {
		holds := c.condition(opposite, v)
		return func(e *editor) (bool, error) {
			yes, err := holds(e)
			return !yes, err
		}
	}
	switch test {
	case "Match":
		matches := c.pattern(v)
		return func(e *editor) (bool, error) { return e.hasCurrent() && matches(e.lines[e.at].text), nil }
	case "SuchLine":
		return func(e *editor) (bool, error) { return e.has(splitLines(v.Text)), nil }
	case "Defined":
		if _, err := c.Policy.Holds(v.Text); err != nil {
			c.Fail(v, err.Error(), `give a class expression, such as "linux.!busy"`)
		}
		return func(e *editor) (bool, error) {
			if slices.Contains(e.classes, v.Text) {
				return true, nil
			}
			return e.file.host.Policy.Holds(v.Text)
		}
	case "FileExists", "FileIsNewer":
		path := c.Path(v)
		return func(e *editor) (bool, error) {
			modified, exists, err := e.file.modified(path)
			return exists && (test == "FileExists" || !e.fresh && modified.After(e.file.written)), err
		}
	case "ContainsString":
		return func(e *editor) (bool, error) { return strings.Contains(e.String(), v.Text), nil }
	case "ContainsFile":
		path := c.Path(v)
		return func(e *editor) (bool, error) {
			content, err := e.file.contentOf(path)
			return strings.Contains(e.String(), content), err
		}
	}
	matches := c.matcher(strings.TrimPrefix(test, "Line"), v)
	return func(e *editor) (bool, error) { return e.any(matches), nil }
}
