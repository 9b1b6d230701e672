// Package packages tests for, installs and removes packages, with dpkg and apt or with rpm and dnf.
package packages

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

type action struct {
	name string
	// verb is install, upgrade or remove, or empty for a rule that only sets classes.
	verb string
	// version is empty if any will do.
	version, relation string
	// manager is empty for the host's own.
	manager string
}

// Compile reads a rule of packages.
func Compile(r *rule.Reader) rule.Action {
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
	version, versioned := r.Value("version")
	a.version = version.Text
	switch {
	case versioned && !regexp.MustCompile(`^\w[\w+.:~^-]*$`).MatchString(a.version):
		r.Fail(version, fmt.Sprintf("%q is not a version", a.version), "write it like 1.2.3, or 1:1.2.3-4")
	case !versioned && a.verb == "upgrade":
		r.Fail(name, "action=upgrade needs a version, to tell when it is done", "add version=1.2.3 cmp=ge")
	case !versioned && len(r.All("cmp")) > 0:
		r.Warn(r.Rule.Place, "cmp= has no effect without version=", "add version=, or remove cmp=")
	}
	return a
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

func (a action) Destroys() bool { return a.verb == "remove" }

// Plan's verdict is on what it found, before any repair.
func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Verdict, error) {
	m, err := managerFor(a.manager, host)
	if err != nil {
		return rule.Unknown, err
	}
	found, err := a.observe(ctx, host, m)
	if err != nil {
		return rule.Unknown, err
	}
	verdict := rule.No
	if found.matches {
		verdict = rule.Yes
	}
	if !a.needsRepair(found) {
		return verdict, nil
	}
	repair := plan.Run{Command: a.repair(m, host.Policy, len(found.versions) > 0), Quiet: true}
	result := host.Submit(plan.Step{Object: a.name, Changes: []plan.Change{repair}})
	if result.Err != nil {
		return rule.Unknown, nil
	}
	if result.Applied {
		if found, err = a.observe(ctx, host, m); err != nil {
			return rule.Unknown, err
		} else if a.needsRepair(found) {
			return rule.Unknown, a.unrepaired(found)
		}
	}
	return verdict, nil
}

// finding is the installed versions of a package, and whether one of them is what the rule names.
type finding struct {
	versions []string
	matches  bool
}

func (a action) observe(ctx context.Context, host *rule.Host, m manager) (finding, error) {
	versions, err := m.installed(ctx, host, a.name)
	if err != nil || a.version == "" {
		return finding{versions, len(versions) > 0}, err
	}
	return finding{versions, slices.ContainsFunc(versions, func(have string) bool {
		return related(m.compare(have, a.version), a.relation)
	})}, nil
}

func (a action) needsRepair(f finding) bool {
	switch a.verb {
	case "install":
		return !f.matches
	case "upgrade":
		return !f.matches && len(f.versions) > 0
	case "remove":
		return f.matches
	}
	return false
}

func (a action) unrepaired(f finding) error {
	switch have := strings.Join(f.versions, ", "); {
	case a.verb == "remove":
		return fmt.Errorf("the command succeeded, but %s %s is still installed", a.name, have)
	case have == "":
		return fmt.Errorf("the command succeeded, but %s is not installed: if the name is virtual, use a real package's", a.name)
	default:
		return fmt.Errorf("%s is at %s, which is not %s %s: the repositories may have no such version", a.name, have, a.relation, a.version)
	}
}
