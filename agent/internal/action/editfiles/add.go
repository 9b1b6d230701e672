package editfiles

import (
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
