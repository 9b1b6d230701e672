// Package tidy carries out the tidy section.
package tidy

import (
	"math"
	"strings"
	"time"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// Section describes tidy, for the table of sections.
var Section = &rule.Section{
	Name: "tidy", Syntax: rule.Paths, Compile: compile,
	Options:   "pattern age type size rmdirs dirlinks links compress xdev spread" + rule.SelectOptions,
	PartOrder: 8, Recurring: true, HomePaths: true,
}

const maxAgeDays = 100_000

// action is one rule.
type action struct {
	// path may hold wildcards.
	path      string
	selection selection.Selection
	sizes     placing.Sizes
	age       time.Duration
	// clock is atime, mtime or ctime, or empty for the last use of any kind.
	clock string

	subfolders, root, folderLinks, deadLinks, compress bool
}

func compile(r *rule.Reader) rule.Action {
	a := action{
		path: placing.ConfinedPath(r, r.Rule.Subject), selection: selection.Read(r), sizes: placing.AnySize,
		age:   time.Duration(r.Int("age", 0, 0, maxAgeDays)) * 24 * time.Hour,
		clock: r.Choice("type", "", "atime", "mtime", "ctime"), compress: r.Bool("compress", false),
	}
	placing.RefuseGaps(r)
	a.selection.Depth = max(a.selection.Depth, 1)
	a.selection.Include = append(a.selection.Include, selection.Patterns(r, "pattern")...)
	a.selection.SpareExcluded(r)
	advise(r)
	if len(a.selection.Include) == 0 && len(r.All("filter")) == 0 {
		r.Fail(rule.Value{Place: r.Rule.Place}, "tidy needs pattern=", "say which names to delete, as in pattern=*.tmp")
	}
	if v, ok := r.Value("size"); ok {
		a.sizes = placing.ReadSizes(r, v, 1024)
		if strings.IndexAny(v.Text, "0123456789") == 0 { // A bare number is the least size.
			a.sizes.High = math.MaxInt64
		}
	}
	switch r.Choice("rmdirs", "false", "sub", "all", "true", "on", "yes", "false", "off", "no", "none") {
	case "sub":
		a.subfolders = true
	case "all", "true", "on", "yes":
		a.subfolders, a.root = true, true
	}
	switch r.Choice("dirlinks", "keep", "keep", "delete", "tidy", "true", "false") {
	case "delete", "tidy", "true":
		a.folderLinks = true
	}
	if v, ok := r.Value("links"); ok && strings.EqualFold(v.Text, "traverse") {
		r.Refuse(v, "tidy never leaves its folder through a link", "remove links=traverse, and give the link's target a rule of its own")
	} else if ok {
		a.deadLinks = r.OneOf(v, "links", "stop", "stop", "keep", "tidy") == "tidy"
	}
	return a
}

// advise points out where the rule deletes more than cfengine 2 would.
func advise(r *rule.Reader) {
	if len(r.All("age")) == 0 {
		r.Advise(r.Rule.Place, "without age=, tidy deletes files of any age; cfengine 2 refuses such a rule", "add age=0 to say so, or the days to wait")
	}
	if patterns := r.All("pattern"); len(patterns) > 1 && patterns[0].Place != patterns[len(patterns)-1].Place {
		r.Advise(patterns[0].Place, "pattern= is given more than once, and each counts; cfengine 2 uses only the last",
			"remove those that are not meant, and write include= for the others")
	}
}

// Destroys implements rule.Destructive.
func (a action) Destroys() bool { return !a.compress || a.subfolders || a.deadLinks }

// Defines implements rule.Definer.
func (a action) Defines() []string { return a.selection.Defines() }

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	if a.selection.Filtered() || a.sizes != placing.AnySize {
		return nil
	}
	c := claim.Claim{Kind: claim.Removal, Does: "deletes %s", Yields: a.age > 0}
	c.Files = claim.Files{Path: a.path, Below: a.selection, Types: []safefs.Type{safefs.Plain, safefs.Link}}
	if a.compress {
		c.Does, c.Files.Types = "compresses %s", []safefs.Type{safefs.Plain}
		c.Files.Below.Exclude = append([]string{"*.gz"}, a.selection.Exclude...)
	}
	if c.Yields {
		c.Does += " when it is old"
	}
	if a.subfolders {
		c.Files.Types = append(c.Files.Types, safefs.Folder)
	}
	if !a.root {
		return []claim.Claim{c}
	}
	return []claim.Claim{c, {Kind: claim.Removal, Does: "deletes %s once it is empty", Files: claim.At(a.path, safefs.Folder), Yields: c.Yields}}
}
