// Package packages tests for, installs and removes packages, with dpkg and apt or with rpm and dnf.
package packages

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// Section describes packages, for the table of sections.
var Section = &rule.Section{
	Name: "packages", Syntax: rule.Names, Compile: compile,
	Options:   "action version cmp pkgmgr mayremove",
	PartOrder: 1, Irreversible: true, Idempotent: true, RepairSetsElse: true, QuotesPrograms: true,
	VerifyWithholds: "packages are only looked up",
}

type action struct {
	name string
	// verb is install, upgrade or remove, or empty for a rule that only sets classes.
	verb string
	// version is empty if any will do.
	version, relation string
	// manager is empty for the host's own.
	manager string
	// mayRemove has patterns for the other packages that a repair may take away.
	mayRemove []string
}

// compile reads a rule of packages.
func compile(r *rule.Reader) rule.Action {
	name := r.Rule.Subject
	// To apt, a last "-" means "remove".
	if !regexp.MustCompile(`^\w([\w+.:~-]*[\w+])?$`).MatchString(name.Text) {
		r.Fail(name, fmt.Sprintf("%q is not the name of a package", name.Text), "name one package, without wildcards")
	}
	a := action{
		name:     name.Text,
		verb:     strings.TrimPrefix(r.Choice("action", "", "install", "upgrade", "remove", "none"), "none"),
		relation: r.Choice("cmp", "eq", "eq", "ne", "gt", "ge", "lt", "le"),
		manager:  readManager(r),
	}
	a.mayRemove = readMayRemove(r, a.verb)
	version, versioned := r.Value("version")
	a.version = version.Text
	switch {
	case versioned && !regexp.MustCompile(`^\w[\w+.:~^-]*$`).MatchString(a.version):
		r.Fail(version, fmt.Sprintf("%q is not a version", a.version), "write it like 1.2.3, or 1:1.2.3-4")
	case !versioned && a.verb == "upgrade":
		r.Fail(name, "action=upgrade needs a version, to tell when it is done", "add version=1.2.3 cmp=ge")
	case a.verb == "upgrade" && (a.relation == "lt" || a.relation == "le"):
		r.Warn(r.Rule.Place, "action=upgrade never installs an older version, so this rule can only fail", "use action=install")
	case !versioned && len(r.All("cmp")) > 0:
		r.Warn(r.Rule.Place, "cmp= has no effect without version=", "add version=, or remove cmp=")
	}
	return a
}

func readMayRemove(r *rule.Reader, verb string) []string {
	var patterns []string
	for _, v := range r.All("mayremove") {
		if verb == "" && !slices.ContainsFunc(r.All("action"), func(v rule.Value) bool { return v.Pending }) {
			r.Warn(v.Place, "mayremove= has no effect without action=", "add action=, or remove mayremove=")
		}
		for pattern := range strings.SplitSeq(v.Text, ",") {
			if !regexp.MustCompile(`^[\w+.:~*?-]+$`).MatchString(pattern) || len(v.Data) > 0 && selection.HasWildcard(pattern) {
				r.Fail(v, fmt.Sprintf("mayremove cannot be %q", v.Text), "name packages, with commas between them, as in exim4*,mailx")
			}
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

func readManager(r *rule.Reader) string {
	v, ok := r.Value("pkgmgr")
	if !ok {
		if v, ok = r.Policy.Setting("DefaultPkgMgr"); !ok {
			return ""
		}
	}
	switch name := r.OneOf(v, "the package manager", "", "dpkg", "apt", "rpm", "dnf", "yum", "sun", "aix", "portage", "freebsd"); name {
	case "dpkg", "apt":
		return "dpkg"
	case "rpm", "dnf", "yum":
		return "rpm"
	case "":
		return ""
	default:
		// A policy for many systems stays usable on those that never come to this rule.
		r.Warn(v.Place, name+" packages are not carried out, so this rule fails where its guard holds", "use dpkg or rpm, or shellcommands")
		return name
	}
}

func (a action) Destroys() bool { return a.verb == "remove" || len(a.mayRemove) > 0 }

// Plan's Branch goes by what it found, before any repair.
func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	m, err := managerFor(a.manager, host)
	if err != nil {
		return rule.Unknown, err
	}
	r := repair{a, host, m}
	found, err := r.observe(ctx)
	if err == nil && a.needsRepair(found) {
		err = r.carryOut(ctx)
	}
	switch {
	case errors.Is(err, errReported):
		return rule.Unknown, nil
	case err != nil && !errors.Is(err, errNotApplied):
		return rule.Unknown, err
	case a.matches(found):
		return rule.Yes, nil
	}
	return rule.No, nil
}

// finding is what is installed under a rule's name, whether or not it is set up.
type finding struct {
	all []pkg
	// inRange are those whose version the rule names.
	inRange []pkg
}

func (r repair) observe(ctx context.Context) (finding, error) {
	installed, err := r.manager.installed(ctx, r.name)
	var f finding
	for _, p := range installed {
		if p.foreign && strings.EqualFold(p.name, r.name) && (r.verb != "remove" || p.needsArch) {
			continue
		}
		if f.all = append(f.all, p); r.inRange(p) {
			f.inRange = append(f.inRange, p)
		}
	}
	return f, err
}

func (r repair) inRange(p pkg) bool {
	return r.version == "" || related(r.manager.compare(asPreciseAs(p.version, r.version), r.version), r.relation)
}

// matches counts a package that is not set up only where it is to go, since its files are there but may not work.
func (a action) matches(f finding) bool {
	return slices.ContainsFunc(f.inRange, func(p pkg) bool { return p.unfinished == "" || a.verb == "remove" })
}

func (a action) needsRepair(f finding) bool {
	switch a.verb {
	case "install":
		return !a.matches(f)
	case "upgrade":
		return !a.matches(f) && len(f.all) > 0
	case "remove":
		return a.matches(f)
	}
	return false
}

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	setting := func(object, value, does string) claim.Claim {
		return claim.Claim{Kind: claim.Setting, Object: object, Value: value, Does: does}
	}
	whole, exact := "the package "+a.name, a.version != "" && a.relation == "eq"
	var claims []claim.Claim
	switch {
	case a.verb == "install":
		claims = append(claims, setting(whole, "installed", "installs %s"))
	case a.verb == "remove" && a.version == "":
		claims = append(claims, setting(whole, "removed", "removes %s"))
	}
	if exact && a.verb != "" {
		one := "version " + a.version + " of " + whole
		if a.verb == "remove" {
			return append(claims, setting(one, "removed", "removes %s"))
		}
		upstream := parseVersion(a.version).upstream // A version without an epoch or a release stands for any.
		claims = append(claims, setting(one, "installed", "installs %s"),
			setting("the version of "+a.name, upstream, "sets %s to "+claim.Quote(a.version)))
	}
	return claims
}
