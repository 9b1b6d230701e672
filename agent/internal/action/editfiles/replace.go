package editfiles

import (
	"fmt"
	"regexp"
	"strings"

	"homeostat/agent/internal/rule"
)

// replace compiles the commands that change lines where they stand.
func (c *compiler) replace(edit rule.Edit) operation {
	v := argument(edit)
	switch edit.Command {
	case "ReplaceAll", "ReplaceFirst":
		change := c.substitution(edit)
		return always(func(e *editor) { e.rewriteAll(change) })
	case "ReplaceLineWith":
		return atCurrent(func(e *editor) { e.rewrite(e.at, e.at+1, func(string) string { return v.Text }) })
	case "ReplaceLinesMatchingField":
		c.needLine(edit)
		n := c.count(edit)
		return always(func(e *editor) { e.replaceByField(n) })
	case "SplitOn":
		if v.Text == "" {
			c.Fail(v, "SplitOn is given no separator", `write, for example, SplitOn ":"`)
		}
		return always(func(e *editor) { e.separator = v.Text })
	case "ExpandVariables":
		if len(edit.Arguments) > 0 && !c.Truth(v, edit.Command, true) {
			return nothing
		}
		return c.expandVariables()
	case "FixEndOfLine":
		newline := "\r\n"
		if c.OneOf(v, edit.Command, "unix", "unix", "dos", "windows") == "unix" {
			newline = "\n"
		}
		return always(func(e *editor) {
			e.newline = newline
			for i, l := range e.lines {
				e.lines[i] = line{strings.TrimRight(l.text, "\r"), newline}
			}
		})
	}
	return nil
}

// search reads the pattern of ReplaceAll or ReplaceFirst. It is nil if that is empty.
func (c *compiler) search(v rule.Value) *regexp.Regexp {
	if v.Text == "" {
		c.Fail(v, "the pattern is empty", "give the text to replace")
		return nil
	}
	return c.Pattern(v).Regexp
}

func (c *compiler) substitution(edit rule.Edit) func(string) string {
	from, with := edit.Arguments[0], edit.Arguments[1]
	pattern := c.search(from)
	if pattern == nil {
		return nil
	}
	change := func(text string) string { return pattern.ReplaceAllLiteralString(text, with.Text) }
	if edit.Command == "ReplaceFirst" {
		change = func(text string) string {
			if at := pattern.FindStringIndex(text); at != nil {
				return text[:at[0]] + with.Text + text[at[1]:]
			}
			return text
		}
	}
	plain := regexp.QuoteMeta(from.Text) == from.Text && !from.Pending && !with.Pending
	if plain && c.depth == 0 && change(with.Text) != with.Text {
		c.Warn(with.Place, fmt.Sprintf("%q holds %q, so replacing it would not converge", with.Text, from.Text),
			"anchor the pattern with ^ and $, or put the command in a BeginGroupIf... group")
	}
	return change
}

// replaceByField puts the set line in place of each whose field n, from 1, is the same as its own.
func (e *editor) replaceByField(n int) {
	field := func(text string) string {
		if fields := strings.SplitN(text, e.separator, n+1); len(fields) >= n {
			return fields[n-1]
		}
		return ""
	}
	key := field(e.line)
	e.rewriteAll(func(text string) string {
		if key != "" && field(text) == key {
			return e.line
		}
		return text
	})
}
