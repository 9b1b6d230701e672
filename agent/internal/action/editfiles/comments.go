package editfiles

import (
	"strings"

	"homeostat/agent/internal/rule"
)

const blanks = " \t"

// markers are what a comment starts and ends with.
type markers struct{ start, end string }

// comment leaves blank lines and comments as they are.
func (m markers) comment(text string) string {
	if body := strings.TrimLeft(text, blanks); body == "" || strings.HasPrefix(body, strings.Trim(m.start, blanks)) {
		return text
	}
	return m.start + text + m.end
}

// uncomment takes off every layer of markers, and keeps the indentation. A marker counts only with its spaces, so
// "# " leaves "#include" and the disabled "#Port 22" alone.
func (m markers) uncomment(text string) string {
	for {
		body := strings.TrimLeft(text, blanks)
		indent := text[:len(text)-len(body)]
		rest, ok := strings.CutPrefix(body, strings.TrimLeft(m.start, blanks))
		if !ok {
			return text
		}
		if text, ok = strings.CutSuffix(rest, m.end); !ok {
			text = strings.TrimSuffix(rest, strings.Trim(m.end, blanks))
		}
		text = indent + text
	}
}

// comment compiles the commands that comment lines out and in. Their names are a style, "Comment" and a scope.
func (c *compiler) comment(edit rule.Edit) operation {
	style, scope, ok := strings.Cut(edit.Command, "Comment")
	if !ok {
		return nil
	}
	if style == "Set" {
		return c.setMarker(edit)
	}
	if style == "Un" && !c.markerSet {
		c.Advise(edit.Place, edit.Command+` takes only "# ", with its space, for the start of a comment`,
			`put SetCommentStart "# " before it to say so, or SetCommentStart "#" for lines such as #Port 22`)
	}
	change := func(e *editor) func(string) string {
		switch style {
		case "Hash":
			return markers{start: "# "}.comment
		case "Slash":
			return markers{start: "//"}.comment
		case "Percent":
			return markers{start: "%"}.comment
		case "Un":
			return e.comment.uncomment
		}
		return e.comment.comment
	}
	changeUpTo := func(e *editor, end int) {
		e.rewrite(e.at, end, change(e))
		e.at = end
	}
	switch scope {
	case "NLines":
		n := c.count(edit)
		return atCurrent(func(e *editor) { changeUpTo(e, min(e.at+n, e.reach(e.at))) })
	case "ToLineMatching":
		return c.upTo(edit, func(e *editor, found int) { changeUpTo(e, found+1) })
	}
	matches := c.selector(strings.TrimPrefix(scope, "Lines"), edit)
	return always(func(e *editor) {
		apply := change(e)
		e.rewriteAll(func(text string) string {
			// A comment to be undone may be described with or without its markers.
			if changed := apply(text); changed != text && (matches(text) || style == "Un" && matches(changed)) {
				return changed
			}
			return text
		})
	})
}

func (c *compiler) setMarker(edit rule.Edit) operation {
	v := argument(edit)
	if strings.ContainsAny(v.Text, "\r\n") {
		c.Fail(v, "a comment marker cannot span lines", "remove the line break")
	}
	if edit.Command == "SetCommentEnd" {
		return always(func(e *editor) { e.comment.end = v.Text })
	}
	if strings.Trim(v.Text, blanks) == "" {
		c.Fail(v, "SetCommentStart is given no marker", `write, for example, SetCommentStart "# "`)
	}
	c.markerSet = true
	return always(func(e *editor) { e.comment.start = v.Text })
}
