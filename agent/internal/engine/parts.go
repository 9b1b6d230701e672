package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// parts are the items that name one service with partof=. The first rule that keeps the service
// running carries them out, as part of its own run. It implements rule.Parts.
type parts struct {
	items []*policy.Item
	ran   map[*policy.Item]bool
	// driver is nil until that rule runs, and host is what it was given.
	driver *ruleRun
	host   rule.Host
	// finished is true once every part has been tried.
	finished bool
	// classes are those that were set before Files.
	classes []string
}

// gatherParts sorts the parts by their service.
func (r *policyRun) gatherParts() {
	r.parts = map[string]*parts{}
	for _, item := range r.scope.Parts() {
		if r.parts[item.PartOf] == nil {
			r.parts[item.PartOf] = &parts{ran: map[*policy.Item]bool{}}
		}
		r.parts[item.PartOf].items = append(r.parts[item.PartOf].items, item)
	}
}

// unclaimedParts returns the parts that this rule may carry out, or nil.
func (t *ruleRun) unclaimedParts() *parts {
	if p := t.run.parts[rule.ServiceName(t.rule.Subject.Text)]; t.rule.Section.HasParts && p != nil && p.driver == nil {
		return p
	}
	return nil
}

// planInService is Plan, with what a service or a part of one needs besides.
func (t *ruleRun) planInService(ctx context.Context, action rule.Action, host *rule.Host) (rule.Branch, error) {
	if submit := host.Submit; t.before != nil {
		host.Submit = func(step plan.Step) plan.Result {
			if len(step.Changes) > 0 && step.Err == nil {
				step.Err = t.before(step.Changes)
			}
			return submit(step)
		}
	}
	p := t.unclaimedParts()
	if driver, ok := action.(rule.Driver); p == nil || !ok || !driver.Drives() {
		return action.Plan(ctx, host)
	}
	p.driver, p.host, host.Parts = t, *host, p
	// The rule's own lock is new whenever the policy is edited, and two agents must not share an undo log.
	held, err := t.run.acquire(ctx, "service "+p.items[0].PartOf, lock.Limits{ExpireAfter: t.options.limits.ExpireAfter})
	if err != nil || held.Refused != "" {
		host.Submit(plan.Step{Skipped: held.Refused})
		return rule.Unknown, err
	}
	defer func() {
		if err := held.Release(); err != nil {
			t.run.Warn(err.Error())
		}
	}()
	return action.Plan(ctx, host)
}

// verifyParts carries out the parts of a service that a sandbox leaves out.
func (t *ruleRun) verifyParts(ctx context.Context, action rule.Action) {
	if driver, ok := action.(rule.Driver); ok && driver.Drives() {
		if p, admit := t.unclaimedParts(), func([]plan.Change) error { return nil }; p != nil {
			p.driver = t
			p.Packages(ctx, admit)
			p.Files(ctx, admit)
		}
	}
}

func (p *parts) Packages(ctx context.Context, before func([]plan.Change) error) rule.Progress {
	return p.carryOut(ctx, before, true)
}

func (p *parts) Files(ctx context.Context, before func([]plan.Change) error) rule.Progress {
	p.classes = p.driver.run.scope.Classes()
	progress := p.carryOut(ctx, before, false)
	p.finished = progress.Failed == nil
	return progress
}

// carryOut goes round until no part is left whose guard holds, since one may set a class for another.
func (p *parts) carryOut(ctx context.Context, before func([]plan.Change) error, irreversible bool) (progress rule.Progress) {
	r := p.driver.run
	for count := -1; count < len(p.ran); {
		count = len(p.ran)
		for _, item := range p.items {
			if p.ran[item] || item.Section.Irreversible != irreversible || ctx.Err() != nil {
				continue
			}
			if guard := r.scope.Guard(item); guard.Holds || guard.Err != nil {
				p.ran[item] = true
				changed, failed := p.item(ctx, item, guard, before)
				if progress.Changed = progress.Changed || changed; failed {
					progress.Failed = &item.Place
					return progress
				}
			}
		}
	}
	return progress
}

// item runs a part as if the service's guard were its own too. It is never skipped for having run
// lately, since the service would meet half a change.
func (p *parts) item(ctx context.Context, item *policy.Item, guard policy.Guard, before func([]plan.Change) error) (changed, failed bool) {
	r, defaults := p.driver.run, p.driver.run.settings.common
	defaults.inform, defaults.syslog = p.driver.options.inform, p.driver.options.syslog
	defaults.limits.IfElapsed = 0
	guard.FeedClasses = slices.Compact(slices.Sorted(slices.Values(slices.Concat(guard.FeedClasses, p.driver.guard.FeedClasses))))
	rules, problems := r.scope.Rules(item)
	if guard.Err != nil || firstError(problems) != nil {
		r.item(ctx, item, guard, defaults) // It only reports the mistake.
		return false, true
	}
	for _, expanded := range rules {
		t := r.begin(expanded, guard)
		t.before, t.oneOfSeveral = before, len(rules) > 1
		t.perform(ctx, defaults)
		t.end()
		if changed = changed || t.changed; t.failures > 0 || t.postponed || t.heldBack {
			return changed, true
		}
	}
	return changed, false
}

func (p *parts) UnsetClasses() {
	scope := p.driver.run.scope
	for _, class := range scope.Classes() {
		if _, wasSet := slices.BinarySearch(p.classes, class); !wasSet {
			scope.Undefine(class)
		}
	}
}

// skipParts reports the parts that did not run.
func (r *policyRun) skipParts(ctx context.Context) {
	for _, item := range r.scope.Parts() {
		p, guard := r.parts[item.PartOf], r.scope.Guard(item)
		if p.ran[item] || p.driver == nil && r.Only != nil {
			continue
		}
		if !guard.Holds || ctx.Err() != nil {
			r.skip(ctx, item)
			continue
		}
		t := r.begin(rule.Rule{Section: item.Section, Place: item.Place, Subject: rule.Value{Text: item.Subject}}, guard)
		t.skipped, t.quiet = "it is part of "+item.PartOf+", whose rule did not come to it", true
		if p.finished {
			t.skipped = guard.Text + " came true only after the turn of " + item.PartOf
			t.submit(ctx, plan.Step{Object: item.Subject, Wrong: t.skipped + "; move services later in actionsequence"})
		}
		t.end()
	}
}

// readPartOf refuses the options that would let a part keep a time of its own.
func readPartOf(r *rule.Reader) {
	service, ok := r.Value("partof")
	if !ok {
		return
	}
	if service.Text == "" {
		r.Fail(service, "partof= is empty", "name a unit of services")
	}
	for _, option := range r.Rule.Options {
		if slices.Contains([]string{"ifelapsed", "expireafter", "id", "after", "every", "at", "jitter", "spread", "undo", "within", "cured", "uncured"}, option.Name) {
			r.Fail(rule.Value{Place: option.Place}, "a part runs when its service does, so it takes no "+option.Name+"=",
				"give the option to the rule of services")
		}
	}
}

// withParts is the rule as its lock knows it. A service starts afresh when one of its parts is edited.
func (t *ruleRun) withParts() rule.Rule {
	whole, p := t.rule, t.unclaimedParts()
	if p == nil {
		return whole
	}
	var names ruleNames
	for _, item := range p.items {
		rules, _ := t.run.scope.Rules(item) // The part reports its own mistakes.
		for _, part := range rules {
			whole.Arguments = append(slices.Clip(whole.Arguments), rule.Value{Text: names.next(part)})
		}
	}
	return whole
}

func (p *parts) Digest(ctx context.Context) string {
	digest, scope := sha256.New(), p.driver.run.scope
	says, _, _ := strings.Cut(p.driver.name, ".")
	fmt.Fprintln(digest, says)
	host := p.host
	host.Dry, host.Submit = true, func(step plan.Step) plan.Result {
		for _, change := range step.Changes {
			fmt.Fprintf(digest, "%q %q\n", step.Object, change.Describe())
			if write, ok := change.(plan.Write); ok {
				fmt.Fprintln(digest, write.Access, copyContent(digest, write.Content))
			}
		}
		return plan.Result{Err: step.Err}
	}
	for _, item := range p.items {
		if item.Section.Irreversible || !scope.Guard(item).Holds {
			continue
		}
		rules, _ := scope.Rules(item)
		for _, part := range rules {
			reader := rule.NewReader(part, scope)
			if action := Compile(reader); firstError(reader.Finish()) == nil {
				_, err := action.Plan(ctx, &host)
				fmt.Fprintln(digest, err)
			}
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func copyContent(to io.Writer, content plan.Content) error {
	from, err := content.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(to, from)
	return err
}
