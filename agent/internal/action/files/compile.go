// Package files carries out the files section: it checks and repairs access, makes and compresses files,
// and watches their content.
package files

import (
	"strings"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/attribute"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// Section describes files, for the table of sections.
var Section = &rule.Section{
	Name: "files", Syntax: rule.Paths, Compile: compile,
	Options:   "mode owner group action links checksum xdev rxdirs acl flags" + rule.SelectOptions,
	PartOrder: 9, Idempotent: true, PublicMessages: true, HomePaths: true,
}

// verb is what a rule does with each object.
type verb string

const (
	warn     verb = "warn"
	fix      verb = "fix"
	touch    verb = "touch"
	create   verb = "create"
	compress verb = "compress"
	alert    verb = "alert"
)

type action struct {
	path string
	// folder is true if what touch or create makes is a folder.
	folder bool
	verb   verb
	// only is the one type that the rule is about, or Missing for all.
	only      safefs.Type
	wanted    attribute.Wanted
	selection selection.Selection

	traverse, findDeadLinks, removeDeadLinks bool
	checksum, updateSums, purgeSums          bool
}

func compile(r *rule.Reader) rule.Action {
	a := &action{path: selection.Subject(r), wanted: attribute.Read(r), selection: selection.Read(r)}
	a.folder = strings.HasSuffix(r.Rule.Subject.Text, "/.") || strings.HasSuffix(r.Rule.Subject.Text, "/")
	stated := a.readAction(r)
	switch r.Choice("links", "stop", "stop", "keep", "traverse", "tidy") {
	case "traverse":
		a.traverse = true
	case "tidy":
		a.findDeadLinks, a.removeDeadLinks = true, !stated || a.verb != warn && a.verb != alert
	}
	switch r.Choice("checksum", "off", "md5", "sha", "sha1", "sha224", "sha256", "sha384", "sha512", "best", "on", "true", "off", "false") {
	case "off", "false":
	default:
		a.checksum, a.updateSums, a.purgeSums = true, setting(r, "ChecksumUpdates"), setting(r, "ChecksumPurge")
	}
	if a.verb == compress {
		a.selection.SpareExcluded(r)
	}
	if (a.verb == touch || a.verb == create) && !a.folder && len(r.All("mode")) == 0 && !selection.HasWildcard(a.path) {
		r.Advise(r.Rule.Place, "a file that this rule makes has mode 600", "add mode=600 to say so, or mode=644 if others are to read it")
	}
	if a.Destroys() {
		r.WholePath(rule.Value{Place: r.Rule.Subject.Place, Text: "/", Gaps: emptyVariables(r.Rule.Subject), Pending: r.Rule.Subject.Pending})
	}
	return a
}

// emptyVariables leaves out the undefined ones, which have been reported.
func emptyVariables(v rule.Value) (gaps []rule.Gap) {
	for _, gap := range v.Gaps {
		if !gap.Undefined {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func (a *action) readAction(r *rule.Reader) (stated bool) {
	name := r.Choice("action", "", "warnall", "warnplain", "warndirs", "fixall", "fixplain", "fixdirs",
		"touch", "create", "compress", "alert", "linkchildren", "warn", "fix")
	switch {
	case name == "" || strings.HasPrefix(name, "warn"):
		a.verb = warn
	case strings.HasPrefix(name, "fix"):
		a.verb = fix
	case name == "linkchildren":
		r.Refuse(rule.Value{Place: r.Rule.Place}, "action=linkchildren needs cfengine's NFS model, which is not carried out", "use +> in the links section")
	default:
		a.verb = verb(name)
	}
	if strings.HasSuffix(name, "plain") || a.verb == compress {
		a.only = safefs.Plain
	} else if strings.HasSuffix(name, "dirs") {
		a.only = safefs.Folder
	}
	if v, ok := r.Policy.Setting("CompressCommand"); ok && a.verb == compress && !strings.Contains(v.Text, "gzip") {
		r.Warn(r.Rule.Place, "CompressCommand is not run: the agent itself compresses, to NAME.gz", "remove CompressCommand")
	}
	return name != ""
}

func setting(r *rule.Reader, name string) bool {
	v, ok := r.Policy.Setting(name)
	return ok && r.Truth(v, name, false)
}

// Destroys implements rule.Destructive.
func (a *action) Destroys() bool { return a.removeDeadLinks || a.verb == compress }

// Defines implements rule.Definer.
func (a *action) Defines() []string { return a.selection.Defines() }

// Claims implements claim.Claimer.
func (a *action) Claims(func(string) bool) []claim.Claim {
	if a.verb != fix && a.verb != create && a.verb != touch || a.selection.Filtered() {
		return nil
	}
	var claims []claim.Claim
	if a.wanted.Asks() {
		files := claim.Files{Path: a.path, Self: a.selection.Names(a.path), Below: a.selection}
		if a.only != safefs.Missing {
			files.Types = []safefs.Type{a.only}
		}
		claims = append(claims, claim.Claim{Kind: claim.Access, Files: files, Wanted: a.wanted})
	}
	if a.verb != fix {
		kind := safefs.Plain
		if a.folder {
			kind = safefs.Folder
		}
		claims = append(claims, claim.Claim{Kind: claim.Creation, Does: "creates %s", Files: claim.At(a.path, kind)})
	}
	return claims
}
