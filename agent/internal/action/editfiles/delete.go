package editfiles

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/rule"
)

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
