package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/engine/culprit"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/exchange/feed"
)

// target is the culprits that a rule names.
type target map[rule.CulpritVariable]culprit.Culprit

func (t target) each(text func(culprit.Culprit) string) string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if s := text(t[name]); !slices.Contains(texts, s) {
			texts = append(texts, s)
		}
	}
	return strings.Join(texts, ", ")
}

func (t target) id() string     { return t.each(culprit.Culprit.ID) }
func (t target) String() string { return t.each(culprit.Culprit.String) }

func (t target) isAddress() bool {
	return t.each(func(c culprit.Culprit) string { return c.Kind }) == rule.CulpritAddress
}

// pids is the list of the first culprit that is made of processes.
func (t target) pids() []string {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if t[name].Kind == rule.CulpritPIDs {
			return t[name].Values()
		}
	}
	return nil
}

// processesIn returns the culprits' processes whose PIDs a command was given.
func (t target) processesIn(line command.Line) (ids []proctable.ID) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		for _, id := range t[name].Processes {
			given := slices.ContainsFunc(line.Data, func(s command.Span) bool { return line.Text[s.Start:s.End] == strconv.Itoa(id.PID) })
			if given && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// blame is what a run knows of culprits. The evidence is read when it is first needed and then stands, so that an alert
// names the very culprit that a rule has just dealt with.
type blame struct {
	read     time.Time
	evidence culprit.Evidence
	answered []string
	// admitted has passed the protections for an earlier rule, by the ID that it had before.
	admitted map[string]culprit.Culprit
}

func (e *Engine) findCulprit(name rule.CulpritVariable, spared ...string) (culprit.Culprit, error) {
	if e.Sandbox != nil {
		return culprit.Culprit{}, errors.New("the view has none")
	}
	b, dirs := &e.blame, e.Applier.Dirs
	if b.read.IsZero() {
		b.read = e.Applier.Now()
		seen := ReadFeed(dirs.Feeds(), b.read)
		b.evidence, b.admitted = culprit.Read(dirs, seen.Feed), map[string]culprit.Culprit{}
		b.answered, _ = e.breaker().Pending(seen.IsCurrent, b.read)
	}
	return b.evidence.Find(name, b.answered, b.read, spared...)
}

func (e *Engine) admitCulprit(ctx context.Context, c culprit.Culprit, neverBlame []rule.Value, unproven bool) (culprit.Culprit, error) {
	protection, problems := culprit.ReadProtection(e.Applier.Dirs, neverBlame)
	if err := firstError(problems); err != nil {
		return culprit.Culprit{}, err
	}
	return protection.Admit(ctx, c, unproven)
}

func culpritsOf(rules []rule.Rule) []rule.CulpritVariable {
	var named []rule.CulpritVariable
	for _, r := range rules {
		named = append(named, r.Culprits()...)
	}
	slices.Sort(named)
	return slices.Compact(named)
}

func (r *policyRun) callersTarget() target {
	if r.caller == nil {
		return nil
	}
	return r.caller.target
}

// itemAgainst runs an item that names culprits, or skips it and says why. bare is one of its rules without them.
func (r *policyRun) itemAgainst(ctx context.Context, item *policy.Item, guard policy.Guard, defaults common, bare rule.Rule, named []rule.CulpritVariable) {
	if len(breaker.Causes(slices.Concat(guard.FeedClasses, r.inherited), r.world.Feed.IsSet)) == 0 {
		guard.FeedClasses = slices.Concat(guard.FeedClasses, r.troubleOf(named)) // Whatever its guard, it is a countermeasure.
	}
	for _, given := range r.handedOn(guard) {
		found, protected, err := r.aim(ctx, bare, named, given)
		if err != nil {
			t := r.begin(rule.Rule{Section: item.Section, Place: item.Place, Subject: rule.Value{Text: item.Subject}}, guard)
			if t.skipped = err.Error(); r.Sandbox != nil {
				r.Sandbox.Attempts = append(r.Sandbox.Attempts, &Attempt{
					Place: item.Place, Top: item.Place, Section: item.Section.Name, Subject: item.Subject, Unverified: "it acts on a culprit, and the view has none",
				})
			} else if protected && !item.Section.Is(rule.Messages) { // Somebody should know that the trouble is left alone.
				t.show(report.Step{Message: fmt.Sprintf("%s:%d is not carried out: %v", item.Place.File, item.Place.Line, err)})
			}
			t.end()
			continue
		}
		values := map[rule.CulpritVariable][]string{}
		for name, c := range found {
			values[name] = c.Values()
		}
		rules, problems := r.scope.RulesAgainst(item, values)
		if item.Section.Is(rule.Processes) && bare.Subject.IsProcesses() {
			rules[0].Processes = found[bare.Subject.Culprits()[0]].Processes
		}
		r.rules(ctx, item, guard, defaults, expansion{rules, problems, found})
	}
}

// troubleOf returns the classes that show the culprits' observables to be in trouble now.
func (r *policyRun) troubleOf(named []rule.CulpritVariable) []string {
	return slices.DeleteFunc(slices.Clone(r.world.Feed.Current), func(class string) bool {
		parsed, _ := feed.ParseClass(class)
		if class == feed.HostAnomalous {
			parsed = feed.ClassName{Observable: feed.WholeHost, Direction: feed.High}
		}
		return parsed.Direction == "" || !slices.ContainsFunc(named, func(v rule.CulpritVariable) bool { return v.Observable() == parsed.Observable })
	})
}

// handedOn returns the target of each countermeasure whose outcome the guard names, or else one that is empty. So
// an escalation goes against the unit that was throttled, though that no longer stands out.
func (r *policyRun) handedOn(guard policy.Guard) (targets []target) {
	for _, class := range classesIn(guard.Text) {
		for _, earlier := range r.outcomes[class] {
			if given := target(earlier.Culprits); len(given) > 0 && !slices.ContainsFunc(targets, func(t target) bool { return t.id() == given.id() }) {
				targets = append(targets, given)
			}
		}
	}
	if targets == nil {
		return []target{nil}
	}
	return targets
}

// aim finds the culprits that are not given, and puts all to the protections. protected is true if those refused one.
func (r *policyRun) aim(ctx context.Context, bare rule.Rule, named []rule.CulpritVariable, given target) (found target, protected bool, err error) {
	neverBlame := r.scope.List("NeverBlame")
	for outer := r; outer.caller != nil; {
		outer = outer.caller.run
		neverBlame = slices.Concat(neverBlame, outer.scope.List("NeverBlame"))
	}
	found, tells := target{}, bare.Section.Is(rule.Messages)
	for _, name := range named {
		c, handed := given[name]
		if !handed {
			if c, err = r.findCulprit(name); err != nil {
				return nil, false, fmt.Errorf("no $(%s): %w", name, err)
			}
		}
		if earlier, admitted := r.blame.admitted[c.ID()]; tells && (admitted || handed) { // It may have been ended since.
			if found[name] = c; admitted {
				found[name] = earlier
			}
			continue
		}
		unproven := !rule.NewReader(bare, r.scope).Bool("handshake", true)
		found[name], err = r.admitCulprit(ctx, c, neverBlame, unproven)
		for spared := []string{c.Name}; err != nil && !handed; spared = append(spared, c.Name) {
			next, none := r.findCulprit(name, spared...)
			if none != nil || slices.Contains(spared, next.Name) {
				break
			}
			c = next
			found[name], err = r.admitCulprit(ctx, c, neverBlame, unproven)
		}
		if err != nil {
			return nil, true, fmt.Errorf("no $(%s): %w", name, err)
		} else if !handed {
			r.blame.admitted[c.ID()] = found[name]
		}
	}
	return found, false, nil
}
