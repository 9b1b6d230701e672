package editfiles

import (
	"strings"

	"homeostat/agent/internal/rule"
)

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
