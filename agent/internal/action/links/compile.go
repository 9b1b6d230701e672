// Package links carries out the links section.
package links

import (
	"fmt"

	"homeostat/agent/internal/action/copying"
	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// Section describes links, for the table of sections.
var Section = &rule.Section{
	Name: "links", StepAliases: []string{"childlinks", "simplelinks"}, Syntax: rule.Links, Compile: compile,
	Options:   "type action copy copytype nofile" + rule.SelectOptions,
	PartOrder: 4, Idempotent: true,
}

// action is one rule.
type action struct {
	// target is as it was written, and may be relative.
	path, target string
	// kind is symbolic, relative, absolute or hard.
	kind string
	// noFile, for a missing target, is force, kill or "" to fail.
	noFile     string
	repository placing.Repository
	selection  selection.Selection
	// copied names the files to give to copy.
	copied selection.Selection
	copy   func(from, to string) rule.Action

	children, force, warnOnly bool
}

func compile(r *rule.Reader) rule.Action {
	a := action{
		path: r.Path(r.Rule.Subject), target: r.Rule.Target.Text, children: r.Rule.Children, force: r.Rule.Force,
		kind:       r.Choice("type", "symbolic", "symbolic", "relative", "absolute", "hard"),
		noFile:     r.Choice("nofile", "", "force", "kill"),
		repository: placing.ReadRepository(r), selection: selection.Read(r), warnOnly: placing.ReadWarnOnly(r, "fix"),
	}
	a.copied.Include, a.copy = selection.Patterns(r, "copy"), copying.Single(r, "copytype", a.warnOnly)
	if a.force {
		placing.ConfinedPath(r, r.Rule.Subject)
	}

	target := r.Rule.Target
	target.Text = placing.Absolute(a.path, a.target)
	if a.target == "" {
		r.Fail(target, "the link's target is empty", "name a file after the arrow")
	} else if r.Path(target) == a.path && !r.Rule.Subject.Pending {
		r.Fail(target, fmt.Sprintf("%s would be a link to itself", a.path), "name another target")
	}
	if v, ok := r.Value("recurse"); ok && !a.children {
		r.Warn(v.Place, "recurse= has no effect on a single link", "remove it, or link a folder's entries with +>")
	}
	if v, ok := r.Value("nofile"); ok && a.noFile == "force" && a.kind == "hard" {
		r.Fail(v, "a hard link cannot lead to a missing file", "remove nofile=force")
	}
	a.selection.Depth = max(a.selection.Depth, 1)
	return a
}

// Defines implements rule.Definer.
func (a action) Defines() []string { return a.selection.Defines() }

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	target := placing.Absolute(a.path, a.target)
	if a.warnOnly || a.selection.Filtered() || a.copied.Include != nil || a.noFile == "kill" || !a.children && !a.selection.Names(target) {
		return nil
	}
	files := claim.At(a.path, safefs.Link)
	if a.kind == "hard" {
		files = claim.At(a.path, safefs.Plain)
	}
	if a.children {
		files = claim.Files{Path: a.path, Below: a.selection, Some: true, Types: files.Types}
	}
	return []claim.Claim{{Kind: claim.Content, Does: "links %s to " + claim.Quote(target), Files: files, Value: "link " + target, Yields: true}}
}
