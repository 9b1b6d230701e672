package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

const (
	// fetchedClass is set once a run has fetched the lists of packages.
	fetchedClass = "package_lists_fetched"
	// maxListed bounds the installed packages that a report names. It names every removed one.
	maxListed = 10
)

var (
	// errReported is for a failure that the report holds already.
	errReported = errors.New("the repair failed")
	// errNotApplied is for a repair that was only shown, or was held back.
	errNotApplied = errors.New("the repair was not made")
	// errStaleLists is for a failure that newer lists of packages may cure.
	errStaleLists = errors.New("the lists of packages may be out of date")
)

// repair is one run of a rule.
type repair struct {
	action
	host    *rule.Host
	manager manager
}

// carryOut asks the package manager what a repair would do, makes it if the rule allows all of that, and looks again.
func (r repair) carryOut(ctx context.Context) error {
	err := r.manager.recover(ctx)
	if _, own := r.ownCommand(); err != nil && !own { // The policy's command may do without the manager's, or use sudo.
		return err
	}
	if err = r.try(ctx); !errors.Is(err, errStaleLists) {
		return err
	}
	return r.fetchAndRetry(ctx)
}

func (r repair) ownCommand() (command.Spec, bool) {
	if r.verb == "remove" {
		return r.manager.ownCommand("Remove")
	}
	return r.manager.ownCommand("Install")
}

// mayFetch is true if the rule installs from lists that this run has not fetched yet.
func (r repair) mayFetch() bool {
	fetched, _ := r.host.Policy.Holds(fetchedClass)
	spec, own := r.ownCommand()
	return !fetched && r.verb != "remove" && r.manager.fetchLists() != nil && (!own || strings.Contains(spec.Line.Text, "apt"))
}

// fetchAndRetry goes on if the fetch fails, since the repository at fault may not be the one that is needed.
func (r repair) fetchAndRetry(ctx context.Context) error {
	r.host.Submit(plan.Step{Object: r.name, Define: []string{fetchedClass}})
	fetch := plan.Run{Command: *r.manager.fetchLists(), Quiet: true}
	result := r.host.Submit(plan.Step{Object: r.name, Changes: []plan.Change{fetch}, Retried: func() bool { return true }})
	if result.Err == nil && !result.Applied {
		r.host.Submit(plan.Step{Object: r.name, Unknown: "what would be installed or removed depends on the new lists"})
		return errNotApplied
	}
	err := r.try(ctx)
	if errors.Is(err, errStaleLists) { // The class is kept unset, as by -N.
		err = fmt.Errorf("%s cannot be installed from the new lists either", r.name)
	}
	if err != nil && result.Err != nil {
		r.host.Submit(plan.Step{Object: r.name, Err: failed(fetch.Command.String(), result.Command)})
	}
	return err
}

func (r repair) try(ctx context.Context) error {
	found, err := r.observe(ctx) // Another package manager may have seen to it meanwhile.
	if err != nil || !r.needsRepair(found) {
		return err
	}
	runs, expected, err := r.planRuns(ctx, found)
	if err != nil {
		return err
	}
	before, err := r.manager.installed(ctx, "")
	if err != nil {
		return err
	}
	stale := false
	result := r.host.Submit(plan.Step{Object: r.name, Changes: runs, Retried: func() bool {
		// A failure that changes nothing is mostly a download of a version that the mirror has dropped.
		now, err := r.manager.installed(ctx, "")
		stale = err == nil && r.mayFetch() && slices.EqualFunc(before, now, func(a, b pkg) bool { return a.same(b) && a.unfinished == b.unfinished })
		return stale
	}})
	switch {
	case stale:
		return errStaleLists
	case result.Err == nil && !result.Applied:
		return errNotApplied
	}
	// An interrupt has let the package manager finish, so the report is to tell how that went.
	ctx = context.WithoutCancel(ctx)
	if err := r.reportRemovals(ctx, before, found, expected); err != nil {
		return err
	} else if result.Err != nil {
		return errReported
	}
	return r.confirm(ctx)
}

// planRuns returns the commands of a repair that the rule allows, and the removals that their descriptions tell of.
func (r repair) planRuns(ctx context.Context, found finding) (runs []plan.Change, removals []pkg, err error) {
	spec, own := r.ownCommand()
	if i := slices.IndexFunc(found.all, func(p pkg) bool { return p.held }); i >= 0 && !own {
		return nil, nil, fmt.Errorf("%s is held; run apt-mark unhold %s if it should not be", found.all[i], found.all[i].label)
	}
	var t transaction
	switch {
	case r.verb == "remove":
		t, err = r.manager.planRemove(ctx, found.inRange)
	case own:
		t, err = r.manager.planInstall(ctx, r.name, nil, found.all)
	default:
		t, err = r.planInstall(ctx, found)
	}
	if err != nil && !own {
		return nil, nil, err
	}
	if others := r.notAllowed(t.removes, found); len(others) > 0 {
		// In a dry run, an earlier rule may be about to remove them.
		return nil, nil, plan.AbsentError(fmt.Sprintf("to %s %s would remove %s; %s", r.verb, r.name, listOf(others), remedyFor(others)))
	}
	if t.unseen != "" {
		r.host.Submit(plan.Step{Object: r.name, Unknown: t.unseen})
	}
	if !own {
		return []plan.Change{plan.Run{Command: t.command, Quiet: true, Effect: t.effect()}}, t.removes, nil
	}
	for _, target := range r.ownTargets(found) {
		run := plan.Run{Command: spec, Quiet: true}
		if run.Command.Line = spec.Line.Replace("%s", target); len(t.removes) > 0 && runs == nil {
			run.Effect = "may remove " + listOf(t.removes)
		}
		runs = append(runs, run)
	}
	return runs, t.removes, nil
}

// ownTargets are what %s stands for. To rpm, a name alone would mean all its versions.
func (r repair) ownTargets(found finding) []string {
	if r.verb != "remove" || len(found.inRange) == len(found.all) {
		return []string{r.name}
	}
	var targets []string
	for _, p := range found.inRange {
		targets = append(targets, cmp.Or(p.id, p.label))
	}
	return targets
}

// planInstall takes the version that the package manager would, if the rule allows that, and else the best that it does allow.
func (r repair) planInstall(ctx context.Context, found finding) (transaction, error) {
	usual, refusal := r.manager.planInstall(ctx, r.name, nil, found.all)
	wanted := func(p pkg) bool { return p.isNamed(r.name) && r.inRange(p) }
	if refusal == nil && (usual.unseen != "" && r.version == "" || slices.ContainsFunc(usual.installs, wanted)) {
		return usual, nil
	}
	offers, err := r.manager.offered(ctx, r.name)
	if err != nil {
		return transaction{}, err
	}
	offers = slices.DeleteFunc(offers, func(p pkg) bool { return !p.isNamed(r.name) })
	best := slices.IndexFunc(offers, wanted)
	// A version above the manager's own choice comes from a repository that the admin has ranked lower, such as backports.
	wantsNewest := r.version == "" || r.relation == "ge" || r.relation == "gt"
	switch {
	case best < 0 || wantsNewest && best > 0:
		refusal = r.notOffered(offers, usual)
	case r.verb == "upgrade" && r.manager.compare(offers[best].version, found.all[0].version) < 0:
		return transaction{}, fmt.Errorf("%s is newer than %s; use action=install to go back", found.all[0], offers[best].version)
	case refusal == nil || !wantsNewest:
		var exact transaction
		if exact, refusal = r.manager.planInstall(ctx, r.name, &offers[best], found.all); refusal == nil {
			if exact.unseen != "" || slices.ContainsFunc(exact.installs, wanted) {
				return exact, nil
			}
			refusal = r.notOffered(nil, exact)
		}
	}
	if r.mayFetch() {
		return transaction{}, errStaleLists
	}
	return transaction{}, plan.AbsentError(refusal.Error()) // In a dry run, an earlier rule may be about to add a repository.
}

func (r repair) notOffered(offers []pkg, instead transaction) error {
	switch {
	case slices.ContainsFunc(offers, r.inRange):
		return fmt.Errorf("the package manager prefers %s, which is not %s %s; give an exact version, or change the repositories' priorities",
			offers[0], r.relation, r.version)
	case len(offers) > 0:
		return fmt.Errorf("no version of %s is %s %s: there is only %s", r.name, r.relation, r.version, shortListOf(offers))
	case len(instead.installs) > 0:
		return fmt.Errorf("the package manager would install %s in place of %s; name the package that you want", shortListOf(instead.installs), r.name)
	}
	return fmt.Errorf("the repositories have no package named %s; if the name is virtual, use a real package's", r.name)
}

// notAllowed returns the removals that the rule neither names nor allows.
func (r repair) notAllowed(removals []pkg, found finding) []pkg {
	return slices.DeleteFunc(slices.Clone(removals), func(p pkg) bool {
		return r.verb == "remove" && slices.ContainsFunc(found.inRange, p.same) ||
			slices.ContainsFunc(r.mayRemove, func(pattern string) bool {
				return selection.Match(pattern, p.name) || selection.Match(pattern, p.label)
			})
	})
}

func remedyFor(removals []pkg) string {
	labels := make([]string, len(removals))
	for i, p := range removals {
		labels[i] = p.label
	}
	return "if that is meant, add mayremove=" + strings.Join(slices.Compact(labels), ",")
}

// reportRemovals tells of packages that went unannounced, as they can by the policy's own command.
func (r repair) reportRemovals(ctx context.Context, before []pkg, found finding, announced []pkg) error {
	after, err := r.manager.installed(ctx, "")
	if err != nil {
		return err
	}
	gone, came := without(before, after), without(after, before)
	gone = slices.DeleteFunc(without(gone, announced), func(old pkg) bool {
		return slices.ContainsFunc(came, func(p pkg) bool { return p.label == old.label })
	})
	if others := r.notAllowed(gone, found); len(others) > 0 {
		return fmt.Errorf("the command also removed %s, and the rule does not allow that; %s", listOf(gone), remedyFor(others))
	} else if gone = without(gone, found.inRange); len(gone) > 0 {
		r.host.Submit(plan.Step{Object: r.name, Message: "the command for " + r.name + " also removed " + listOf(gone)})
	}
	return nil
}

func without(packages, others []pkg) []pkg {
	known := make(map[string]bool, len(others))
	for _, p := range others {
		known[p.String()] = true
	}
	return slices.DeleteFunc(slices.Clone(packages), func(p pkg) bool { return known[p.String()] })
}

func (r repair) confirm(ctx context.Context) error {
	switch found, err := r.observe(ctx); {
	case err != nil:
		return err
	case r.verb == "remove" && r.matches(found):
		return fmt.Errorf("the command succeeded, but %s is still installed", listOf(found.inRange))
	case r.verb == "remove" || r.matches(found):
		return nil
	case len(found.all) == 0:
		return fmt.Errorf("the command succeeded, but %s is not installed; if the name is virtual, use a real package's", r.name)
	case len(found.inRange) > 0:
		return fmt.Errorf("the command succeeded, but %s is %s", found.inRange[0], found.inRange[0].unfinished)
	default:
		return fmt.Errorf("the command succeeded, but %s is not %s %s", listOf(found.all), r.relation, r.version)
	}
}

func (t transaction) effect() string {
	var parts []string
	if len(t.installs) > 0 {
		parts = append(parts, "installs "+shortListOf(t.installs))
	}
	if len(t.removes) > 0 {
		parts = append(parts, "removes "+listOf(t.removes))
	}
	return strings.Join(parts, " and ")
}

func shortListOf(packages []pkg) string {
	if len(packages) <= maxListed {
		return listOf(packages)
	}
	return fmt.Sprintf("%s and %d more", listOf(packages[:maxListed]), len(packages)-maxListed)
}
