package editfiles

import (
	"slices"
	"strings"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
)

// Claims implements claim.Claimer.
func (a *action) Claims(func(string) bool) []claim.Claim {
	if a.selection.Filtered() || a.binary {
		return nil
	}
	l := lineClaims{files: claim.Files{Path: a.path, Self: a.selection.Depth == 0, Below: a.selection, Types: []safefs.Type{safefs.Plain}}}
	l.lastAdded = map[string]int{}
	if a.autoCreate && l.files.Self {
		l.claims = append(l.claims, claim.Claim{Kind: claim.Creation, Does: "creates %s", Files: l.files})
	}
	l.read(a.edits, true)
	return l.claims
}

// lineClaims gathers what a block says about a file's lines.
type lineClaims struct {
	files  claim.Files
	claims []claim.Claim
	// lastAdded gives, for each line, the number of the last command that adds it.
	lastAdded map[string]int
	commands  int
	// line is that of SetLine.
	line rule.Value
	// unsure is true after a command that may keep later ones from part of the file.
	unsure bool
}

// read takes commands in order. sure is false inside a group that depends on what a file holds.
func (l *lineClaims) read(edits []rule.Edit, sure bool) {
	for _, edit := range edits {
		l.commands++
		name, v := edit.Command, argument(edit)
		if sure && changesLines(name) {
			l.add(edit, claim.Claim{Kind: claim.Edit, Does: "edits %s"})
		}
		switch name {
		case "BeginGroupIfDefined", "BeginGroupIfNotDefined":
			l.read(edit.Body, sure)
		case "BeginGroupIfNoSuchLine", "BeginGroupIfNoLineMatching", "BeginGroupIfNoLineContaining":
			l.read(slices.DeleteFunc(slices.Clone(edit.Body), func(e rule.Edit) bool { return removal(e) != nil }), sure)
		case "SetLine":
			l.line = v
		case "AppendIfNoLineMatching", "PrependIfNoLineMatching":
			l.keep(edit, l.line, sure)
		case "AppendIfNoSuchLine", "PrependIfNoSuchLine", "Append", "Prepend", "InsertLine":
			l.keep(edit, v, sure)
		case "AbortAtLineMatching", "BreakIfLineMatches":
			l.unsure = true
		default:
			l.read(edit.Body, false)
			l.remove(edit, sure && !l.unsure)
		}
	}
}

func (l *lineClaims) add(edit rule.Edit, c claim.Claim) {
	c.Files, c.Place = l.files, edit.Place
	l.claims = append(l.claims, c)
}

func (l *lineClaims) keep(edit rule.Edit, v rule.Value, sure bool) {
	for _, line := range splitLines(v.Text) {
		if l.lastAdded[line] = l.commands; sure && !v.Pending {
			l.add(edit, claim.Claim{Kind: claim.Line, Does: "adds %s", Value: line})
		}
	}
}

// remove spares the lines that the block goes on to add: that is how a setting is replaced.
func (l *lineClaims) remove(edit rule.Edit, sure bool) {
	if removes, at := removal(edit), l.commands; removes != nil && sure {
		does := "deletes %s"
		if strings.Contains(edit.Command, "Comment") {
			does = "comments out %s"
		} else if edit.Command == "ReplaceAll" {
			does = "rewrites %s"
		}
		l.add(edit, claim.Claim{
			Kind: claim.LineRemoval, Does: does, Yields: edit.Command == "EmptyEntireFilePlease",
			Removes: func(line string) bool { return removes(line) && l.lastAdded[line] < at },
		})
	}
}

func changesLines(command string) bool {
	return slices.ContainsFunc([]string{"Append", "Prepend", "Insert", "Delete", "Replace", "Empty"},
		func(verb string) bool { return strings.HasPrefix(command, verb) }) || strings.Contains(command, "CommentLines")
}

// removal returns a test for the lines that a command takes away wherever they stand, or nil.
func removal(edit rule.Edit) matcher {
	if slices.ContainsFunc(edit.Arguments, func(v rule.Value) bool { return v.Pending }) {
		return nil
	}
	if edit.Command == "EmptyEntireFilePlease" {
		return everyLine
	}
	if edit.Command == "ReplaceAll" && len(edit.Arguments) == 2 {
		pattern, err := edit.Arguments[0].Pattern()
		if err != nil {
			return nil
		}
		return func(line string) bool { return pattern.ReplaceAllLiteralString(line, edit.Arguments[1].Text) != line }
	}
	verb, kind, _ := strings.Cut(edit.Command, "Lines")
	kind, others := strings.CutPrefix(kind, "Not")
	if verb == "UnComment" || kind != "Starting" && kind != "Containing" && kind != "Matching" {
		return nil
	}
	matches, err := newMatcher(kind, argument(edit))
	switch {
	case err != nil:
		return nil
	case verb == "Delete" && others:
		return matches.negated()
	case verb == "Delete":
		return matches
	case !strings.HasSuffix(verb, "Comment"):
		return nil
	}
	style := markers{start: map[string]string{"SlashComment": "//", "PercentComment": "%"}[verb]}
	if style.start == "" {
		style.start = "#"
	}
	return func(line string) bool { return matches(line) && style.comment(line) != line }
}
