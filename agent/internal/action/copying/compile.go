// Package copying carries out the copy section.
package copying

import (
	"path/filepath"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/attribute"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// Section describes copy, for the table of sections.
var Section = &rule.Section{
	Name: "copy", Syntax: rule.Paths, Compile: compile,
	Options: `destination mode owner group server type backup action purge force forcedirs forceipv4 size symlink
		linktype typecheck timestamps stealth repository trustkey encrypt verify failover checkroot oldserver
		xdev acl flags findertype validate spread` + rule.SelectOptions,
	PartOrder: 3, Idempotent: true, Copies: true,
}

// action is one rule.
type action struct {
	from, to string
	// into is true if to is the folder for a copy of a file.
	into bool
	// wild is true if the policy wrote wildcards in from.
	wild      bool
	selection selection.Selection
	sizes     placing.Sizes
	access    attribute.Wanted
	// comparison is ctime, mtime or, under any other name, content.
	comparison string
	// backup is true, false or timestamp.
	backup     string
	repository placing.Repository
	// linkType is symbolic, absolute, relative or copy.
	linkType string
	// linked names the files to link to instead of copying.
	linked   selection.Selection
	failover []string
	// servers are tried in turn. A copy within this host has none.
	servers []string
	// validators judge each plain file that is copied.
	validators []command.Spec

	// purgeEmpty lets a source that holds no file empty its copy.
	purgeEmpty bool
	// moveDestination lets a file take the place of the very folder that dest names.
	moveDestination bool
	// compared is nil until the rule is planned.
	compared *compared

	warnOnly, purge, keepTimes, moveObstacles, checkRoot, inPlace bool
}

func compile(r *rule.Reader) rule.Action {
	a := defaults(r, "type")
	a.selection, a.access = selection.Read(r), attribute.Read(r)
	a.selection.Depth = max(a.selection.Depth, 1)
	a.linked.Include = selection.Patterns(r, "symlink")
	a.warnOnly = placing.ReadWarnOnly(r, "fix")
	a.readPurge(r)
	a.checkRoot = r.Bool("checkroot", true)
	a.keepTimes = r.Choice("timestamps", "false", "preserve", "keep", "true", "false") != "false"
	typeCheck, forceFolders := r.Bool("typecheck", true), r.Bool("forcedirs", false)
	a.moveObstacles, a.moveDestination = forceFolders || !typeCheck, !typeCheck
	for _, v := range r.All("validate") {
		if a.validators = append(a.validators, shell.Validator(r, v)); a.moveObstacles {
			r.Fail(v, "what is in the way would be moved before validate= could refuse the copy", "remove forcedirs= and typecheck=")
		}
	}

	path := r.Path
	if a.purge {
		path = func(v rule.Value) string { return placing.ConfinedPath(r, v) }
		placing.RefuseGaps(r)
	}
	destination := r.Required("destination", "/path/of/the/copy")
	a.from, a.to, a.into = path(r.Rule.Subject), path(destination), strings.HasSuffix(destination.Text, "/")

	a.wild = hasWildcard(r.Rule.Subject)

	if r.Bool("force", false) {
		a.comparison = "checksum"
	}
	if v, ok := r.Value("size"); ok {
		a.sizes = placing.ReadSizes(r, v, 1)
	}
	if v, ok := r.Value("backup"); ok && strings.EqualFold(v.Text, "timestamp") {
		a.backup = "timestamp"
	} else if ok && !r.Truth(v, "backup", true) {
		a.backup = "false"
	}
	if a.linkType = r.Choice("linktype", "symbolic", "symbolic", "absolute", "relative", "copy", "none"); a.linkType == "none" {
		a.linkType = "copy"
	}
	if v, ok := r.Value("failover"); ok {
		a.failover = strings.FieldsFunc(v.Text, func(c rune) bool { return strings.ContainsRune(":,.", c) })
	}
	r.Bool("stealth", true) // A source's access time is always spared.
	a.readServers(r)
	return a
}

func (a *action) readPurge(r *rule.Reader) {
	v, ok := r.Value("purge")
	a.purgeEmpty = strings.EqualFold(v.Text, "force")
	if a.purge = a.purgeEmpty || ok && r.Truth(v, "purge", false); a.purge && len(r.All("recurse")) == 0 {
		r.Advise(v.Place, "without recurse=, the folder's own files are copied and purged; cfengine 2 does nothing", "add recurse=1 to say so, or recurse=inf")
	}
}

// Single is for another section's rule that copies some files. option says how to compare, as type= does in copy.
func Single(r *rule.Reader, option string, warnOnly bool) func(from, to string) rule.Action {
	template := defaults(r, option)
	template.warnOnly = warnOnly
	return func(from, to string) rule.Action {
		a := template
		a.from, a.to = from, to
		return a
	}
}

func defaults(r *rule.Reader, comparisonOption string) action {
	a := action{sizes: placing.AnySize, comparison: "ctime", backup: "true", repository: placing.ReadRepository(r)}
	v, ok := r.Value(comparisonOption)
	if !ok {
		v, ok = r.Policy.Setting("DefaultCopyType")
	}
	if ok {
		a.comparison = r.OneOf(v, comparisonOption, a.comparison, "ctime", "mtime", "checksum", "sum", "md5", "byte", "binary", "any")
	}
	if len(r.All("partof")) > 0 && a.comparison == "ctime" { // A file that was put back has a new ctime.
		a.comparison = "checksum"
	}
	if v, ok := r.Policy.Setting("WriteInPlace"); ok {
		a.inPlace = r.Truth(v, "WriteInPlace", false)
	}
	return a
}

// destinationOfFile is where the copy goes if the source is no folder.
func (a action) destinationOfFile() string {
	if a.into {
		return filepath.Join(a.to, filepath.Base(a.from))
	}
	return a.to
}

// Source implements rule.Copier.
func (a action) Source(path string) (string, bool) {
	switch {
	case a.servers != nil || a.wild:
		return "", false
	case path == a.destinationOfFile():
		return a.from, true
	}
	return filepath.Join(a.from, strings.TrimPrefix(path, a.to)), safefs.Within(path, a.to)
}

// Destroys implements rule.Destructive.
func (a action) Destroys() bool { return a.purge && !a.warnOnly }

// Defines implements rule.Definer.
func (a action) Defines() []string { return append(a.selection.Defines(), a.failover...) }

// Claims implements claim.Claimer.
func (a action) Claims(isFolder func(string) bool) []claim.Claim {
	if a.warnOnly || a.selection.Filtered() || a.sizes != placing.AnySize {
		return nil
	}
	files := claim.At(a.destinationOfFile(), safefs.Plain)
	tree := a.selection.Depth > 1 || a.purge || a.selection.Include != nil || a.servers == nil && isFolder(a.from)
	if tree {
		files = claim.Files{Path: a.to, Below: a.selection, Some: true, Types: files.Types}
	}
	claims := []claim.Claim{
		{Kind: claim.Content, Does: "copies " + claim.Quote(a.from) + " to %s", Files: files, Value: "copy " + a.from,
			Yields: a.comparison == "ctime" || a.comparison == "mtime", Unless: a.failover},
		{Kind: claim.Access, Files: files, Wanted: a.access, Unless: a.failover},
	}
	if tree && a.checkRoot {
		claims = append(claims, claim.Claim{Kind: claim.Access, Files: claim.At(a.to, safefs.Folder), Wanted: a.access, Unless: a.failover})
	}
	if a.purge {
		claims = append(claims, claim.Claim{
			Kind: claim.Purge, Does: "purges %s", Value: "copy " + a.from,
			Files: claim.Files{Path: a.to, Below: a.selection}, Unless: a.failover,
		})
	}
	return claims
}
