package editfiles

import (
	"fmt"
	"regexp"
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
	pattern, err := compilePattern(v)
	if err != nil {
		return nil, err
	}
	// The leftmost, longest match is the whole line if any is.
	return func(text string) bool {
		at := pattern.FindStringIndex(text)
		return at != nil && at[0] == 0 && at[1] == len(text)
	}, nil
}

// compilePattern reads an extended regular expression, in which what came from the host is literal.
func compilePattern(v rule.Value) (*regexp.Regexp, error) {
	wordEdges := strings.NewReplacer(`\\`, `\\`, `\<`, `\b`, `\>`, `\b`)
	var source strings.Builder
	done := 0
	for _, data := range v.Data {
		source.WriteString(wordEdges.Replace(v.Text[done:data.Start]) + regexp.QuoteMeta(v.Text[data.Start:data.End]))
		done = data.End
	}
	source.WriteString(wordEdges.Replace(v.Text[done:]))
	pattern, err := regexp.Compile(source.String())
	if err != nil {
		return nil, fmt.Errorf("%q is not a regular expression: %s", v.Text, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	pattern.Longest()
	return pattern, nil
}

const patternRemedy = `write \ before any of .[]()*+?{}|^$ that stands for itself`

func (c *compiler) matcher(kind string, v rule.Value) matcher {
	matches, err := newMatcher(kind, v)
	if err != nil {
		c.Fail(v, err.Error(), patternRemedy)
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
