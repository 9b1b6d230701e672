package editfiles

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

// add compiles the commands that add text.
func (c *compiler) add(edit rule.Edit) operation {
	text := argument(edit).Text
	put := (*editor).append
	if strings.HasPrefix(edit.Command, "Prepend") {
		put = (*editor).prepend
	}
	switch edit.Command {
	case "Append", "Prepend":
		return always(func(e *editor) { put(e, splitLines(text)) })
	case "AppendIfNoSuchLine", "PrependIfNoSuchLine":
		return always(func(e *editor) {
			if texts := splitLines(text); !e.has(texts) {
				put(e, texts)
			}
		})
	case "AppendIfNoLineMatching", "PrependIfNoLineMatching":
		c.needLine(edit)
		matches := c.pattern(argument(edit))
		return always(func(e *editor) {
			// The line itself counts too, or one that misses its own pattern would be added on every run.
			if texts := splitLines(e.line); !e.has(texts) && (text == "ThisLine" || !e.any(matches)) {
				put(e, texts)
			}
		})
	case "AppendIfNoSuchLinesFromFile":
		return c.withLines(edit, (*editor).appendMissing)
	case "InsertLine":
		return always(func(e *editor) { e.insertAfterCurrent(splitLines(text)) })
	case "InsertFile":
		return c.withLines(edit, func(e *editor, texts []string) error {
			e.insertAfterCurrent(texts)
			return nil
		})
	case "AppendToLineIfNotContains":
		return atCurrent(func(e *editor) {
			if !strings.Contains(e.lines[e.at].text, text) {
				e.rewrite(e.at, e.at+1, func(old string) string { return old + text })
			}
		})
	case "SetLine":
		c.lineSet = true
		return always(func(e *editor) { e.line = text })
	}
	return nil
}

func (e *editor) prepend(texts []string) { e.insert(0, texts) }

// insertAfterCurrent makes the last new line current, so that a series of insertions keeps its order.
func (e *editor) insertAfterCurrent(texts []string) {
	if len(texts) > 0 {
		i := min(e.at+1, len(e.lines))
		e.insert(i, texts)
		e.at = i + len(texts) - 1
	}
}

func (e *editor) appendMissing(texts []string) error {
	present := make(map[string]bool, len(e.lines))
	for _, l := range e.lines {
		present[l.text] = true
	}
	for _, text := range texts {
		if !present[text] {
			present[text] = true
			e.append([]string{text})
		}
	}
	return nil
}

// delete compiles the commands that remove lines.
func (c *compiler) delete(edit rule.Edit) operation {
	switch edit.Command {
	case "EmptyEntireFilePlease":
		return always(func(e *editor) { e.document = parseDocument("") })
	case "DeleteNLines":
		n := c.count(edit)
		return atCurrent(func(e *editor) { e.remove(e.at, min(e.at+n, e.reach(e.at)), everyLine) })
	case "DeleteToLineMatching":
		return c.upTo(edit, func(e *editor, found int) { e.remove(e.at, found, everyLine) })
	case "DeleteLinesAfterThisMatching":
		matches := c.pattern(argument(edit))
		return always(func(e *editor) { e.remove(e.at+1, e.reach(e.at+1), matches) })
	}
	kind, ok := strings.CutPrefix(edit.Command, "DeleteLines")
	if !ok {
		return nil
	}
	kind, others := strings.CutPrefix(kind, "Not")
	kind, listed := strings.CutSuffix(kind, "FileItems")
	remove := func(e *editor, matches matcher) {
		if others {
			matches = matches.negated()
		}
		e.remove(0, e.reach(0), matches)
	}
	if !listed {
		matches := c.selector(kind, edit)
		return always(func(e *editor) { remove(e, matches) })
	}
	return c.withLines(edit, func(e *editor, items []string) error {
		if others && strings.TrimSpace(strings.Join(items, "")) == "" && len(e.lines) > 0 {
			return fmt.Errorf("%s is empty, so every line would be deleted; if that is meant, put a comment line in it", argument(edit).Text)
		}
		matches, err := anyItem(kind, items)
		if err == nil {
			remove(e, matches)
		}
		return err
	})
}

// anyItem matches what any of a file's lines does. Blank ones are left out: they would match everything.
func anyItem(kind string, items []string) (matcher, error) {
	var matchers []matcher
	for i, item := range items {
		if strings.TrimSpace(item) == "" {
			continue
		}
		matches, err := newMatcher(kind, rule.Value{Text: item})
		if err != nil {
			// The file may be private, and the error would quote it.
			return nil, fmt.Errorf("line %d of its file is not a regular expression", i+1)
		}
		matchers = append(matchers, matches)
	}
	return func(text string) bool {
		return slices.ContainsFunc(matchers, func(matches matcher) bool { return matches(text) })
	}, nil
}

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
