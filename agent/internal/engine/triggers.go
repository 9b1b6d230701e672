package engine

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/agent/internal/state"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/state/statefile"
)

const interrupted = "the run was interrupted"

// triggers keeps a repair's define= from being lost when the rule that follows it cannot run at once, or fails. That
// rule is then tried in later runs, as if the class were still set.
type triggers struct {
	// policy tells this policy, or this call of a method, from all others.
	policy      string
	pending     []pendingTrigger
	done, added []state.Trigger
	// ahead are stored before a repair is made, for the items that it will trigger, in case the agent is killed.
	ahead map[*policy.Item]state.Trigger
	// followers gives the items whose guards name a class. It is nil until the first repair.
	followers map[string][]*policy.Item
	// repaired holds the classes that repairs have set in this run.
	repaired map[string]bool
	// early are the rules that ran for a stored trigger. A later repair in this run may trigger them again.
	early   []*ruleRun
	damaged bool
}

// pendingTrigger is a stored trigger, with an item that it is for.
type pendingTrigger struct {
	state.Trigger
	item *policy.Item
	// member is empty if the trigger is for all of the item's rules.
	member string
}

// loadTriggers reads the pending triggers, and sets their classes for the items that they name.
func (r *policyRun) loadTriggers(name string) {
	all, err := state.PendingTriggers(r.Applier.Dirs, r.Applier.Now())
	if err != nil {
		r.Warn(err.Error())
	}
	r.triggers = &triggers{
		policy: name, repaired: map[string]bool{}, ahead: map[*policy.Item]state.Trigger{}, damaged: errors.Is(err, statefile.ErrDamaged),
	}
	for _, trigger := range all {
		if trigger.Policy != name || trigger.Agent != (proctable.ID{}) && proctable.Running(trigger.Agent) {
			continue
		}
		items, member := r.itemsLike(trigger.RuleKey), trigger.Member
		if len(items) == 0 { // A command that failed may have been corrected.
			member, items = "", slices.DeleteFunc(slices.Clone(r.scope.Items(sections.All.Find(trigger.Section))), func(item *policy.Item) bool {
				return item.Place.Line != trigger.Line || r.scope.Guard(item).Text != trigger.Guard
			})
		}
		for _, item := range items {
			item.Trigger(trigger.Classes)
			r.triggers.pending = append(r.triggers.pending, pendingTrigger{trigger, item, member})
		}
	}
}

func (r *policyRun) itemsLike(rule state.RuleKey) []*policy.Item {
	return slices.DeleteFunc(slices.Clone(r.scope.Items(sections.All.Find(rule.Section))), func(item *policy.Item) bool {
		return item.Subject != rule.Subject || r.scope.Guard(item).Text != rule.Guard
	})
}

// closeTriggers stores what is still pending at the end of the policy's run.
func (r *policyRun) closeTriggers() {
	d := r.triggers
	for _, t := range d.early {
		if classes := t.repairClasses(); len(classes) > 0 {
			t.addTrigger(classes, false)
		}
	}
	d.done = slices.AppendSeq(d.done, maps.Values(d.ahead))
	r.storeTriggers()
}

// storeTriggers writes only if something has changed.
func (r *policyRun) storeTriggers() {
	d := r.triggers
	if r.Dry || !d.damaged && len(d.done)+len(d.added) == 0 {
		return
	}
	if err := state.UpdateTriggers(r.Applier.Dirs, d.done, d.added, r.Applier.Now()); err != nil {
		r.Warn(err.Error())
		return
	}
	d.done, d.added, d.damaged = nil, nil, false
}

// clearAhead drops the trigger of an item that has run, so that a kill later in the run does not repeat it.
func (r *policyRun) clearAhead(item *policy.Item) {
	d := r.triggers
	trigger, noted := d.ahead[item]
	if noted {
		d.done = append(d.done, trigger)
		delete(d.ahead, item)
	}
	if noted || len(d.done) > 0 {
		r.storeTriggers()
	}
}

// writeAhead stores, before a rule's first change, the triggers that a kill would otherwise lose.
func (t *ruleRun) writeAhead() {
	if t.wroteAhead {
		return
	}
	t.wroteAhead = true
	r, classes := t.run, t.options.define
	if r.caller != nil {
		r.caller.writeAhead()
	}
	if t.rule.Section.RepairSetsElse {
		classes = t.options.elseDefine
	}
	if len(classes) == 0 || !t.repairsOnce() {
		return
	}
	for _, class := range classes {
		for _, item := range r.followersOf(class) {
			if _, noted := r.triggers.ahead[item]; noted || r.done[item] {
				continue
			}
			if guard := r.scope.GuardWith(item, classes); guard.Holds {
				r.triggers.ahead[item] = state.Trigger{
					RuleKey: state.RuleKey{Policy: r.triggers.policy, Section: item.Section.Name, Subject: item.Subject, Guard: guard.Text},
					Classes: classes, Since: r.Applier.Now(), Line: item.Place.Line, Agent: proctable.Self(),
				}
				r.triggers.added = append(r.triggers.added, r.triggers.ahead[item])
			}
		}
	}
	r.storeTriggers()
}

func (r *policyRun) followersOf(class string) []*policy.Item {
	d := r.triggers
	if d.followers == nil {
		d.followers = map[string][]*policy.Item{}
		for _, s := range r.schedule() {
			if s.item != nil {
				for _, named := range classesIn(r.scope.Guard(s.item).Text) {
					d.followers[named] = append(d.followers[named], s.item)
				}
			}
		}
	}
	return d.followers[class]
}

func classesIn(guard string) (classes []string) {
	if expr, err := classexpr.Parse(guard); err == nil {
		for _, class := range expr.Classes() {
			classes = append(classes, class.Name)
		}
	}
	return classes
}

// member tells this rule from the others of its list. The rest of its name depends on which other rules run.
func (t *ruleRun) member() string {
	member, _, _ := strings.Cut(t.name, ".")
	return member
}

// pending returns the stored triggers that a run of this rule satisfies.
func (t *ruleRun) pending() (pending []state.Trigger) {
	for _, trigger := range t.run.triggers.pending {
		if trigger.item.Place == t.rule.Place && (trigger.member == "" || trigger.member == t.member()) {
			pending = append(pending, trigger.Trigger)
		}
	}
	return pending
}

// repairClasses returns the classes of the guard that repairs have set in this run.
func (t *ruleRun) repairClasses() []string {
	repaired := t.run.triggers.repaired
	if len(repaired) == 0 {
		return nil
	}
	return slices.DeleteFunc(classesIn(t.guard.Text), func(class string) bool { return !repaired[class] })
}

func (t *ruleRun) addTrigger(classes []string, started bool) {
	r := t.run
	rule := state.RuleKey{Policy: r.triggers.policy, Section: t.rule.Section.Name, Guard: t.guard.Text}
	items := r.scope.Items(t.rule.Section)
	if i := slices.IndexFunc(items, func(item *policy.Item) bool { return item.Place == t.rule.Place }); i >= 0 {
		rule.Subject = items[i].Subject
	}
	// If no other rule has this subject and guard, the trigger survives a change to its options.
	if t.oneOfSeveral || len(r.itemsLike(rule)) > 1 {
		rule.Member = t.member()
	}
	r.triggers.added = slices.DeleteFunc(r.triggers.added, func(d state.Trigger) bool { return d.RuleKey == rule && d.Agent == proctable.ID{} })
	r.triggers.added = append(r.triggers.added, state.Trigger{RuleKey: rule, Classes: classes, Since: r.Applier.Now(), Line: t.rule.Place.Line, Started: started})
}

// repairsOnce is false for a command or alert, whose classes are set afresh in each run, unless it follows a repair.
func (t *ruleRun) repairsOnce() bool {
	return !t.rule.Section.Is(rule.Commands, rule.Messages) || t.followsRepair()
}

// updateTriggers removes the triggers that a finished rule has satisfied, and adds one if it is still to run.
func (t *ruleRun) updateTriggers() {
	d := t.run.triggers
	if !t.guard.Holds {
		return
	}
	if t.guard.ByTrigger {
		d.early = append(d.early, t)
	}
	pending := t.pending()
	if t.heldBack { // The circuit breaker has refused this answer to an anomaly, and a trigger must not get round that.
		return
	}
	d.done = append(d.done, pending...)
	if t.postponed || t.unfinished || t.skipped == interrupted || t.failures > 0 || t.method.Failed > 0 {
		classes := t.repairClasses()
		for _, trigger := range pending {
			classes = append(classes, trigger.Classes...)
		}
		if len(classes) > 0 {
			t.addTrigger(slices.Compact(slices.Sorted(slices.Values(classes))), t.unfinished)
		}
	}
	if (t.changed || t.method.Repaired > 0) && t.repairsOnce() {
		for _, class := range t.defined {
			d.repaired[class] = true
		}
	}
}
