package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/sections"
	"homeostat/internal/exchange/evidence"
)

// maxPasses is cfengine 2's: later passes pick up the rules that earlier ones enabled.
const maxPasses = 3

// policyRun is one policy being carried out: the main one, update.conf or a method.
type policyRun struct {
	*Engine
	src      *policy.Source
	scope    *policy.Scope
	world    World
	settings settings
	done     map[*policy.Item]bool
	// unknown are the classes that a real run might have set otherwise than this dry run.
	unknown []string
	// depth counts the method calls around this policy, and reply is what it has returned.
	depth int
	// inherited are the daemon's classes on which those calls depend.
	inherited []string
	reply     reply
	// caller is the rule that called this method, or nil.
	caller   *ruleRun
	triggers *triggers
	// outcomes are the earlier countermeasures whose classes are set in this run, by class.
	outcomes map[string][]response.Response
	// edited are the files and folders that the policy edits. It is nil until a rule asks.
	edited []string
	// parts are by the name of their service.
	parts map[string]*parts
	// callers are the policies that called this method, whose protected records bind it too.
	callers []rule.Policy
}

// all goes through actionsequence and then the alerts, and accounts for the rules that never ran.
func (r *policyRun) all(ctx context.Context) {
	r.gatherParts()
	defer r.skipParts(ctx)
	queue := r.arrange(r.schedule())
	for pass := range maxPasses {
		before := len(r.done)
		if queue.pass(ctx, pass == 0); pass > 0 && len(r.done) == before {
			break
		}
	}
	slots := queue.slots
	for _, item := range r.scope.ItemsOf(rule.Messages) {
		slots = append(slots, slot{&policy.Step{}, item})
		r.tryRun(ctx, slots[len(slots)-1])
	}
	for _, s := range slots {
		if s.item != nil && !r.done[s.item] {
			r.skip(ctx, s.item)
		}
	}
}

// tryRun runs an item if it has not run, and its guard holds now.
func (r *policyRun) tryRun(ctx context.Context, s slot) {
	step, item := s.step, s.item
	if r.done[item] || ctx.Err() != nil {
		return
	}
	defaults := r.settings.common
	if step.IfElapsed != nil {
		defaults.limits.IfElapsed = time.Duration(*step.IfElapsed) * time.Minute
	}
	if step.ExpireAfter != nil {
		defaults.limits.ExpireAfter = time.Duration(*step.ExpireAfter) * time.Minute
	}
	for _, class := range step.Classes {
		if !r.scope.IsSet(class) {
			r.scope.Define(class)
			defer r.scope.Undefine(class)
		}
	}
	if guard := r.scope.Guard(item); guard.Holds || guard.Err != nil {
		r.done[item] = true
		r.item(ctx, item, guard, defaults)
		r.clearAhead(item)
	}
}

func (r *policyRun) item(ctx context.Context, item *policy.Item, guard policy.Guard, defaults common) {
	rules, problems := r.scope.Rules(item)
	if named := culpritsOf(rules); len(named) > 0 && guard.Err == nil {
		r.itemAgainst(ctx, item, guard, defaults, rules[0], named)
	} else {
		r.rules(ctx, item, guard, defaults, expansion{rules: rules, problems: problems, target: r.callersTarget()})
	}
}

// expansion is the rules that an item gives, and the culprits that they are aimed at.
type expansion struct {
	rules    []rule.Rule
	problems []rule.Problem
	target   target
}

func (r *policyRun) rules(ctx context.Context, item *policy.Item, guard policy.Guard, defaults common, x expansion) {
	err := guard.Err
	if err == nil {
		err = firstError(x.problems)
	}
	if err != nil {
		t := r.begin(rule.Rule{Section: item.Section, Place: item.Place}, guard)
		t.submit(ctx, plan.Step{Err: err})
		t.end()
		return
	}
	for _, expanded := range x.rules {
		t := r.begin(expanded, guard)
		t.oneOfSeveral, t.target = len(x.rules) > 1, x.target
		t.perform(ctx, defaults)
		t.end()
	}
}

// skip reports a rule that never ran.
func (r *policyRun) skip(ctx context.Context, item *policy.Item) {
	r.done[item] = true
	guard := r.scope.Guard(item)
	reason := guard.Text + " does not hold"
	switch {
	case ctx.Err() != nil:
		reason = "the run was interrupted"
	case guard.Holds:
		reason = guard.Text + " came true only after the last pass"
	}
	t := r.begin(rule.Rule{Section: item.Section, Place: item.Place, Subject: rule.Value{Text: item.Subject}}, guard)
	t.skipped, t.quiet, t.postponed = reason, true, guard.Holds
	t.noteUnknownGuard()
	t.end()
}

// module runs a program of actionsequence. Its job is to compute classes, so a dry run runs it too.
func (r *policyRun) module(ctx context.Context, step policy.Step) {
	t := r.begin(rule.Rule{Section: sections.Control, Place: step.Place, Subject: rule.Value{Text: step.Module}}, policy.Guard{})
	defer t.end()
	effects, err := function.Module(ctx, r.world.Env.Functions, r.scope, step.Module, step.Args.Line())
	r.scope.Apply(effects)
	t.submit(ctx, plan.Step{Object: step.Module, Message: strings.Join(effects.Output, "\n"), Err: err})
}

func (r *policyRun) begin(expanded rule.Rule, guard policy.Guard) *ruleRun {
	t := &ruleRun{run: r, rule: expanded, guard: guard, options: r.settings.common}
	t.record = report.Rule{Place: expanded.Place, Section: expanded.Section.Name, Subject: expanded.Subject.Text}
	for _, class := range slices.Concat(guard.FeedClasses, r.inherited) {
		if r.world.Feed.IsSet(class) && !slices.Contains(t.record.Anomalies, class) {
			t.record.Anomalies = append(t.record.Anomalies, class)
			if id := r.world.Feed.Feed.IncidentOf(class); evidence.IsID(id) && !slices.Contains(t.record.Incidents, id) {
				t.record.Incidents = append(t.record.Incidents, id)
			}
		}
	}
	return t
}

// slot is an item at one step of actionsequence, where it runs if its guard holds. A module's slot has no item.
type slot struct {
	step *policy.Step
	item *policy.Item
}

// schedule returns the slots of a pass as they are written.
func (r *policyRun) schedule() []slot {
	var slots []slot
	for _, step := range r.scope.Sequence() {
		if step.Module != "" {
			slots = append(slots, slot{step: &step})
		}
		for _, item := range r.scope.Items(step.Section) {
			if item.PartOf == "" { // Its service carries it out.
				slots = append(slots, slot{&step, item})
			}
		}
	}
	return slots
}

// arrange puts the slots in the chosen order, and works out which wait for which.
func (r *policyRun) arrange(slots []slot) *queue {
	kind, chosen := cmp.Or(r.Order, r.settings.order), r.Only != nil && r.depth == 0
	if r.depth == 0 {
		r.Report.Order = string(kind)
	}
	q := &queue{run: r, slots: slots, strict: chosen && r.Order != order.Written || kind != order.Written}
	if !chosen && !q.strict && !r.scope.HasAfter() {
		return q
	}
	var rank map[*policy.Item]int
	if chosen {
		rank = r.choose(q)
	}
	items := q.number()
	graph := r.scope.Precedence(items)
	hadCycles := graph.BreakCycles()
	switch {
	case chosen:
	case kind == order.Random:
		rank = ranks(items, graph.Shuffled(r.shuffler()))
	case kind == order.Critical:
		rank = ranks(items, graph.CriticalFirst())
	}
	// A module has no rank, so where there are ranks it goes first.
	slices.SortStableFunc(q.slots, func(a, b slot) int { return rank[a.item] - rank[b.item] })
	q.follow(graph, hadCycles)
	return q
}

// ranks count from 1.
func ranks(items []*policy.Item, sorted []int) map[*policy.Item]int {
	rank := make(map[*policy.Item]int, len(items))
	for position, i := range sorted {
		rank[items[i]] = position + 1
	}
	return rank
}

// choose obeys Options.Only. It drops the other rules, and ranks the rest.
func (r *policyRun) choose(q *queue) map[*policy.Item]int {
	position := make(map[rule.Place]int, len(r.Only))
	for i, place := range slices.Backward(r.Only) {
		position[place] = i + 1
	}
	rank := map[*policy.Item]int{}
	q.slots = slices.DeleteFunc(q.slots, func(s slot) bool {
		if s.item == nil {
			return false
		}
		rank[s.item] = position[s.item.Place]
		return rank[s.item] == 0
	})
	return rank
}
