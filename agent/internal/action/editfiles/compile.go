package editfiles

import (
	"strings"

	"homeostat/agent/internal/rule"
)

// compiler turns a block's commands into instructions, and its settings into the action.
type compiler struct {
	*rule.Reader
	action *action
	// lineSet and scriptSet say that an earlier command has given what later ones need.
	lineSet, scriptSet bool
	// markerSet says that a command has chosen the start of a comment.
	markerSet bool

	depth  int
	inLoop bool
}

func (c *compiler) program(edits []rule.Edit) []instruction {
	program := make([]instruction, 0, len(edits))
	for _, edit := range edits {
		if isSetting(edit.Command) {
			continue
		}
		if do := c.operation(edit); do != nil {
			program = append(program, instruction{edit.Command, edit.Place, c.guardGaps(edit, do)})
		} else {
			c.refuse(edit, edit.Command+" is not carried out", "remove it")
		}
	}
	return program
}

// operation asks each family in turn. A family returns nil for a command that is not its own.
func (c *compiler) operation(edit rule.Edit) operation {
	if c.action.binary {
		return c.binary(edit)
	}
	for _, family := range [...]func(*compiler, rule.Edit) operation{
		(*compiler).add, (*compiler).delete, (*compiler).replace, (*compiler).comment,
		(*compiler).cursor, (*compiler).flow, (*compiler).warning, (*compiler).script,
	} {
		if do := family(c, edit); do != nil {
			return do
		}
	}
	return nil
}

func (c *compiler) refuse(edit rule.Edit, problem, remedy string) {
	c.Fail(rule.Value{Place: edit.Place}, problem, remedy)
}

func (c *compiler) needLine(edit rule.Edit) {
	if !c.lineSet {
		c.refuse(edit, edit.Command+" has no line to write", `put SetLine "text" before it, or put it in a ForEachLineIn loop`)
	}
}

// count reads a number of lines or fields.
func (c *compiler) count(edit rule.Edit) int {
	return c.Number(argument(edit), edit.Command, 1, 1, maxLines)
}

// argument is a command's first, and empty if it has none.
func argument(edit rule.Edit) rule.Value {
	if len(edit.Arguments) == 0 {
		return rule.Value{Place: edit.Place}
	}
	return edit.Arguments[0]
}

// withLines is an operation on the lines of the file that a command names.
func (c *compiler) withLines(edit rule.Edit, do func(e *editor, texts []string) error) operation {
	path := c.Path(argument(edit))
	named := instruction{command: edit.Command, place: edit.Place}
	return func(e *editor) error {
		texts, err := e.file.linesOf(path)
		switch {
		case err == nil:
			return do(e, texts)
		case encloses(edit.Command):
			return named.failed(err)
		}
		return err
	}
}

// matcher tests a line's text.
type matcher func(text string) bool

func everyLine(string) bool { return true }

func (m matcher) negated() matcher { return func(text string) bool { return !m(text) } }

// newMatcher makes the test that kind names: Starting, Containing or Matching.
func newMatcher(kind string, v rule.Value) (matcher, error) {
	switch kind {
	case "Starting":
		return func(text string) bool { return strings.HasPrefix(text, v.Text) }, nil
	case "Containing":
		return func(text string) bool { return strings.Contains(text, v.Text) }, nil
	}
	pattern, err := v.Pattern()
	if err != nil {
		return nil, err
	}
	return pattern.MatchesWhole, nil
}

func (c *compiler) matcher(kind string, v rule.Value) matcher {
	matches, err := newMatcher(kind, v)
	if err != nil {
		c.Fail(v, err.Error(), rule.PatternRemedy)
	}
	return matches
}

func (c *compiler) pattern(v rule.Value) matcher { return c.matcher("Matching", v) }

// selector is matcher for a command that changes the lines it finds, where an empty text would find them all.
func (c *compiler) selector(kind string, edit rule.Edit) matcher {
	v := argument(edit)
	if v.Text == "" && kind != "Matching" {
		c.Fail(v, edit.Command+" is given an empty text, which every line has", `give a text; for empty lines, use ...Matching "^$"`)
	}
	return c.matcher(kind, v)
}
