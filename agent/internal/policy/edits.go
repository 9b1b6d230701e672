package policy

import (
	"slices"
	"strings"

	"homeostat/agent/internal/parse"
	"homeostat/agent/internal/rule"
)

// pairEditBlocks finds the editfiles blocks that name one file. Done apart, one block could undo
// another's edits in every run.
func (s *Scope) pairEditBlocks() {
	byPath := map[string][]*Item{}
	for _, item := range s.items["editfiles"] {
		block, ok := item.node.(*parse.EditBlock)
		if ok && !hasOwnTurn(block) && !slices.ContainsFunc(block.Edits, func(e parse.Edit) bool { return e.Command == "Recurse" }) {
			path := s.expanderAt(item.in.file, item.moment).value(block.Path).Text + "\x00" + item.PartOf
			byPath[path] = append(byPath[path], item)
		}
	}
	for _, items := range byPath {
		for i, item := range items {
			item.later = items[i+1:]
		}
	}
}

// mergedEdits returns a block's edits, and takes over those of the later blocks for its file whose
// guards hold now.
func (x *expander) mergedEdits(item *Item) []rule.Edit {
	edits := x.blockEdits(item)
	if len(item.later) == 0 {
		return edits
	}
	guard := x.Guard(item)
	for _, next := range item.later {
		// A block that answers other anomalies stays a rule of its own, to be restrained on its own.
		g := x.Guard(next)
		if guard.Holds && g.Holds && slices.Equal(guard.FeedClasses, g.FeedClasses) && (next.mergedInto == nil || next.mergedInto == item) {
			next.mergedInto = item
			edits = append(edits, x.blockEdits(next)...)
		}
	}
	return edits
}

func (x *expander) blockEdits(item *Item) []rule.Edit {
	block, _ := item.node.(*parse.EditBlock)
	own := x.expanderAt(item.in.file, item.moment)
	own.bound, own.elsewhere = x.bound, x.elsewhere
	return own.edits(block.Edits, block.Guard)
}

// edits expands those whose guards hold. held is the guard that is known to.
func (x *expander) edits(edits []parse.Edit, held *parse.Guard) []rule.Edit {
	expanded := make([]rule.Edit, 0, len(edits))
	for _, edit := range edits {
		if edit.Guard != held && !x.applies(edit.Guard) {
			continue
		}
		x.elsewhere = x.elsewhere || x.survey != nil && edit.Guard != held
		add := func() {
			e := rule.Edit{Place: x.file.place(edit.Pos), Command: edit.Command}
			for _, argument := range edit.Arguments {
				e.Arguments = append(e.Arguments, x.value(argument))
			}
			if edit.Body != nil {
				e.Body = x.edits(edit.Body, edit.Guard)
			}
			expanded = append(expanded, e)
		}
		switch {
		case edit.Command == "EditSplit":
			x.splitEditsOn(x.value(edit.Arguments[0]))
		case iterates(edit.Command) && edit.Arguments[0].Parts != nil:
			x.each(edit.Arguments, add)
		default:
			add()
		}
	}
	return expanded
}

func (x *expander) splitEditsOn(v rule.Value) {
	if v.Text == "" {
		x.fail(v.Place, "EditSplit needs a separator", `write EditSplit ","`)
	} else if !v.Pending {
		x.separator = v.Text
	}
}

// iterates reports whether a command is repeated for each member of a list in its argument.
func iterates(command string) bool {
	switch command {
	case "AppendIfNoSuchLine", "PrependIfNoSuchLine", "DeleteLinesStarting", "DeleteLinesContaining", "DeleteLinesMatching",
		"WarnIfNoSuchLine", "Include", "Exclude", "Ignore":
		return true
	}
	return strings.Contains(command, "CommentLines") || strings.HasPrefix(command, "WarnIfLine") || strings.HasPrefix(command, "WarnIfNoLine")
}
