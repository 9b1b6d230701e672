package policy

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
)

// pairEditBlocks finds the editfiles blocks that name one file. Done apart, one block could undo
// another's edits in every run.
func (s *Scope) pairEditBlocks() {
	byPath := map[string][]*Item{}
	for _, item := range s.ItemsOf(rule.EditBlocks) {
		block, ok := item.node.(*parse.EditBlock)
		if ok && !runsAlone(block) && !slices.ContainsFunc(block.Edits, func(e parse.Edit) bool { return e.Command == "Recurse" }) {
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
		// A block that answers other anomalies stays a rule of its own, with its own count in the circuit breaker.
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
	own.bound, own.elsewhere, own.keepsWhole = x.bound, x.elsewhere, true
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
				e.Arguments = append(e.Arguments, x.withNearMisses(x.value(argument)))
				x.adviseOnEnvironment(argument)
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
			x.eachOfEdit(edit, add)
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
	x.keepsWhole = false
}

// eachOfEdit repeats a command for a list. Lines are full of colons, so a value is a list only after EditSplit.
// Patterns that spare files are the exception, since one that is left whole would spare nothing.
func (x *expander) eachOfEdit(edit parse.Edit, visit func()) {
	defer func(before bool) { x.keepsWhole = before }(x.keepsWhole)
	x.keepsWhole, x.keptWhole = x.keepsWhole && edit.Command != "Exclude" && edit.Command != "Ignore", ""
	if x.each(edit.Arguments, visit); x.keptWhole != "" {
		x.advise(x.file.place(edit.Pos), fmt.Sprintf("%s holds %q, but is one value to %s", x.keptWhole, x.separator, edit.Command),
			fmt.Sprintf(`put EditSplit %q before the command if it is a list, or write \%s in the value to say that it is not`, x.separator, x.separator))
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

// Edited returns the paths that editfiles and records name, under whatever guard. They may hold wildcards.
func (s *Scope) Edited() (paths []string) {
	// Any rule may ask. The cost and the mistakes count when the editing rule itself runs.
	defer func(work int, problems []rule.Problem) { s.work, s.problems = work, problems }(s.work, s.problems)
	add := func(path rule.Value) { paths = append(paths, path.Text) }
	for _, item := range s.itemsIn(sections.All.Where(func(section *rule.Section) bool { return section.EditsContent })) {
		x := s.expanderAt(item.in.file, item.moment)
		switch node := item.node.(type) {
		case *parse.EditBlock:
			if !onlyWarns(node.Edits) {
				x.subjects(item.Section, node.Path, nil, add)
			}
		case *parse.Rule:
			if slices.ContainsFunc(node.Options, func(o parse.Option) bool { return o.Name == "assert" || o.Name == "retract" }) {
				x.subjects(item.Section, node.Subject, nil, add)
			}
		}
	}
	return paths
}

func onlyWarns(edits []parse.Edit) bool {
	return !slices.ContainsFunc(edits, func(e parse.Edit) bool { return !strings.HasPrefix(e.Command, "WarnIf") })
}
