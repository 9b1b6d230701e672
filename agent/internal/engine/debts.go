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
)

const interrupted = "the run was interrupted"

// debts keeps a repair's define= from being lost when the rule that answers it cannot run at once, or fails.
// That rule is then offered in later runs, as if the class were still set.
type debts struct {
	// policy tells this policy, or this call of a method, from all others.
	policy      string
	open        []openDebt
	paid, added []state.Trigger
	// ahead are stored for the items that the repairs under way will call for.
	ahead map[*policy.Item]state.Trigger
	// followers gives the items whose guards name a class. It is nil until the first repair.
	followers map[string][]*policy.Item
	// repaired holds the classes that repairs have set in this run.
	repaired map[string]bool
	// early are the rules that were offered for an old debt, which a later repair may call for again.
	early   []*turn
	damaged bool
}

// openDebt is a stored debt, with an item that it is for.
type openDebt struct {
	state.Trigger
	item *policy.Item
	// member is empty if all the item's rules are owed.
	member string
}

// recallDebts lends their classes to the items that are owed a run.
func (r *policyRun) recallDebts(name string) {
	all, err := state.PendingTriggers(r.Applier.Dirs, r.Applier.Now())
	if err != nil {
		r.Warn(err.Error())
	}
	r.debts = &debts{
		policy: name, repaired: map[string]bool{}, ahead: map[*policy.Item]state.Trigger{}, damaged: errors.Is(err, state.ErrDamaged),
	}
	for _, debt := range all {
		if debt.Policy != name || debt.Agent != (proctable.ID{}) && proctable.Running(debt.Agent) {
			continue
		}
		items, member := r.itemsLike(debt.RuleKey), debt.Member
		if len(items) == 0 { // A command that failed may have been corrected.
			member, items = "", slices.DeleteFunc(slices.Clone(r.scope.Items(sections.All.Find(debt.Section))), func(item *policy.Item) bool {
				return item.Place.Line != debt.Line || r.scope.Guard(item).Text != debt.Guard
			})
		}
		for _, item := range items {
			item.Lend(debt.Classes)
			r.debts.open = append(r.debts.open, openDebt{debt, item, member})
		}
	}
}

func (r *policyRun) itemsLike(rule state.RuleKey) []*policy.Item {
	return slices.DeleteFunc(slices.Clone(r.scope.Items(sections.All.Find(rule.Section))), func(item *policy.Item) bool {
		return item.Subject != rule.Subject || r.scope.Guard(item).Text != rule.Guard
	})
}

// closeDebts ends the policy's run.
func (r *policyRun) closeDebts() {
	d := r.debts
	for _, t := range d.early {
		if classes := t.triggers(); len(classes) > 0 {
			t.owe(classes)
		}
	}
	d.paid = slices.AppendSeq(d.paid, maps.Values(d.ahead))
	r.storeDebts()
}

// storeDebts writes only if something has changed.
func (r *policyRun) storeDebts() {
	d := r.debts
	if r.Dry || !d.damaged && len(d.paid)+len(d.added) == 0 {
		return
	}
	if err := state.UpdateTriggers(r.Applier.Dirs, d.paid, d.added, r.Applier.Now()); err != nil {
		r.Warn(err.Error())
		return
	}
	d.paid, d.added, d.damaged = nil, nil, false
}

// settleAhead is for an item that has had its turn, so that a kill later in the run does not repeat it.
func (r *policyRun) settleAhead(item *policy.Item) {
	d := r.debts
	debt, noted := d.ahead[item]
	if noted {
		d.paid = append(d.paid, debt)
		delete(d.ahead, item)
	}
	if noted || len(d.paid) > 0 {
		r.storeDebts()
	}
}

// oweAhead stores, before a rule's first change, the debts that a kill would otherwise lose.
func (t *turn) oweAhead() {
	if t.owedAhead {
		return
	}
	t.owedAhead = true
	r, classes := t.run, t.options.define
	if r.caller != nil {
		r.caller.oweAhead()
	}
	if t.rule.Section.RepairSetsElse {
		classes = t.options.elseDefine
	}
	if len(classes) == 0 || !t.repairsOnce() {
		return
	}
	for _, class := range classes {
		for _, item := range r.followersOf(class) {
			if _, noted := r.debts.ahead[item]; noted || r.done[item] {
				continue
			}
			if guard := r.scope.GuardWith(item, classes); guard.Holds {
				r.debts.ahead[item] = state.Trigger{
					RuleKey: state.RuleKey{Policy: r.debts.policy, Section: item.Section.Name, Subject: item.Subject, Guard: guard.Text},
					Classes: classes, Since: r.Applier.Now(), Line: item.Place.Line, Agent: proctable.Self(),
				}
				r.debts.added = append(r.debts.added, r.debts.ahead[item])
			}
		}
	}
	r.storeDebts()
}

func (r *policyRun) followersOf(class string) []*policy.Item {
	d := r.debts
	if d.followers == nil {
		d.followers = map[string][]*policy.Item{}
		for _, s := range r.lineUp() {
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
func (t *turn) member() string {
	member, _, _ := strings.Cut(t.name, ".")
	return member
}

// owing returns the debts that a run of this rule pays.
func (t *turn) owing() (owing []state.Trigger) {
	for _, debt := range t.run.debts.open {
		if debt.item.Place == t.rule.Place && (debt.member == "" || debt.member == t.member()) {
			owing = append(owing, debt.Trigger)
		}
	}
	return owing
}

// triggers returns the classes of the guard that repairs have set in this run.
func (t *turn) triggers() []string {
	repaired := t.run.debts.repaired
	if len(repaired) == 0 {
		return nil
	}
	return slices.DeleteFunc(classesIn(t.guard.Text), func(class string) bool { return !repaired[class] })
}

func (t *turn) owe(classes []string) {
	r := t.run
	rule := state.RuleKey{Policy: r.debts.policy, Section: t.rule.Section.Name, Guard: t.guard.Text}
	items := r.scope.Items(t.rule.Section)
	if i := slices.IndexFunc(items, func(item *policy.Item) bool { return item.Place == t.rule.Place }); i >= 0 {
		rule.Subject = items[i].Subject
	}
	// A rule that has no like is owed whatever becomes of its options.
	if t.oneOfSeveral || len(r.itemsLike(rule)) > 1 {
		rule.Member = t.member()
	}
	r.debts.added = slices.DeleteFunc(r.debts.added, func(d state.Trigger) bool { return d.RuleKey == rule && d.Agent == proctable.ID{} })
	r.debts.added = append(r.debts.added, state.Trigger{RuleKey: rule, Classes: classes, Since: r.Applier.Now(), Line: t.rule.Place.Line})
}

// repairsOnce is false for a command or alert, whose classes are set afresh in each run, unless it follows a repair.
func (t *turn) repairsOnce() bool {
	return !t.rule.Section.Is(rule.Commands, rule.Messages) || t.guard.Lent || len(t.triggers()) > 0
}

// account notes what a rule that has ended means for the debts.
func (t *turn) account() {
	d := t.run.debts
	if !t.guard.Holds {
		return
	}
	if t.guard.Lent {
		d.early = append(d.early, t)
	}
	owing := t.owing()
	if t.heldBack { // Restraint has refused this answer to an anomaly, and a debt must not get round that.
		return
	}
	d.paid = append(d.paid, owing...)
	if t.postponed || t.skipped == interrupted || t.failures > 0 || t.method.Failed > 0 {
		classes := t.triggers()
		for _, debt := range owing {
			classes = append(classes, debt.Classes...)
		}
		if len(classes) > 0 {
			t.owe(slices.Compact(slices.Sorted(slices.Values(classes))))
		}
	}
	if (t.changed || t.method.Repaired > 0) && t.repairsOnce() {
		for _, class := range t.defined {
			d.repaired[class] = true
		}
	}
}
