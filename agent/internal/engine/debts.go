package engine

import (
	"errors"
	"slices"
	"strings"

	"homeostat/agent/internal/owed"
	"homeostat/agent/internal/policy"
	"homeostat/agent/internal/statefile"
	"homeostat/internal/classexpr"
)

const interrupted = "the run was interrupted"

// debts keeps a repair's define= from being lost when the rule that answers it cannot run at once.
// That rule is then offered in later runs, as if the class were still set.
type debts struct {
	open, paid, added []owed.Debt
	// repaired holds the classes that repairs have set in this run.
	repaired map[string]bool
	// early are the rules that were offered for an old debt, which a later repair may call for again.
	early   []*turn
	damaged bool
}

// recallDebts lends their classes to the items that are owed a run.
func (r *policyRun) recallDebts() {
	all, err := owed.Read(r.Applier.Dirs, r.Applier.Now())
	if err != nil {
		r.Warn(err.Error())
	}
	r.debts = &debts{repaired: map[string]bool{}, damaged: errors.Is(err, statefile.ErrDamaged)}
	for _, debt := range all {
		for _, item := range r.scope.Items(debt.Section) {
			if debt.Policy == r.src.Path() && item.Subject == debt.Subject && r.scope.Guard(item).Text == debt.Guard {
				item.Lend(debt.Classes)
				r.debts.open = append(r.debts.open, debt)
			}
		}
	}
}

// storeDebts writes only if something has changed.
func (r *policyRun) storeDebts() {
	d := r.debts
	for _, t := range d.early {
		t.owe()
	}
	if !r.Dry && (d.damaged || len(d.paid)+len(d.added) > 0) {
		if err := owed.Update(r.Applier.Dirs, d.paid, d.added, r.Applier.Now()); err != nil {
			r.Warn(err.Error())
		}
	}
}

func (t *turn) asOwed() owed.Rule {
	member, _, _ := strings.Cut(t.name, ".") // The rest depends on which other rules run.
	rule := owed.Rule{Policy: t.run.src.Path(), Section: t.rule.Section, Guard: t.guard.Text, Member: member}
	items := t.run.scope.Items(t.rule.Section)
	if i := slices.IndexFunc(items, func(item *policy.Item) bool { return item.Place == t.rule.Place }); i >= 0 {
		rule.Subject = items[i].Subject
	}
	return rule
}

// owing returns the debts that a run of this rule pays.
func (t *turn) owing() []owed.Debt {
	d := t.run.debts
	if d == nil || len(d.open) == 0 {
		return nil
	}
	member := t.asOwed()
	whole := member
	whole.Member = ""
	return slices.DeleteFunc(slices.Clone(d.open), func(debt owed.Debt) bool { return debt.Rule != member && debt.Rule != whole })
}

// triggers returns the classes of the guard that repairs have set in this run.
func (t *turn) triggers() (classes []string) {
	d := t.run.debts
	if d == nil || len(d.repaired) == 0 {
		return nil
	}
	if guard, err := classexpr.Parse(t.guard.Text); err == nil {
		for _, class := range guard.Classes() {
			if d.repaired[class.Name] {
				classes = append(classes, class.Name)
			}
		}
	}
	return classes
}

func (t *turn) owe() {
	if classes := t.triggers(); len(classes) > 0 {
		t.run.debts.added = append(t.run.debts.added, owed.Debt{Rule: t.asOwed(), Classes: classes, Since: t.run.Applier.Now()})
	}
}

// account notes what a rule that has ended means for the debts.
func (t *turn) account() {
	d := t.run.debts
	if d == nil || !t.guard.Holds {
		return
	}
	switch {
	case t.guard.Lent:
		d.early = append(d.early, t)
	case t.postponed || t.skipped == interrupted:
		t.owe()
	}
	if t.postponed || t.skipped == interrupted {
		return
	}
	d.paid = append(d.paid, t.owing()...)
	if !t.changed || len(t.options.define) == 0 || len(t.guard.FeedClasses) > 0 {
		return
	}
	// These sections set their classes afresh in each run, unless they themselves follow a repair.
	recurs := slices.Contains([]string{"shellcommands", "processes", "packages", "alerts"}, t.rule.Section)
	if !recurs || t.guard.Lent || len(t.triggers()) > 0 {
		for _, class := range t.options.define {
			d.repaired[class] = true
		}
	}
}
