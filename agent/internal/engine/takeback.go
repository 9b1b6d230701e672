package engine

import (
	"context"
	"errors"
	"fmt"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/exchange/repairs"
)

// TakeBack ends the chosen countermeasures, of those in force. It needs no policy. again lets their rules act once more
// against the same culprit, which someone who lifts one by hand does not want. It then also ends those that have lapsed.
func (e *Engine) TakeBack(ctx context.Context, chosen func(*response.Response) bool, again bool) {
	ledger := e.ledger()
	all, err := ledger.List()
	for i := range all {
		if r := &all[i]; r.InForce() && (chosen(r) || again && r.Lapsed(ledger.Boot)) && ctx.Err() == nil {
			if e.Dry {
				e.undo(ctx, r, response.Undos(all, *r))
				r.Undo = nil
			} else {
				err = errors.Join(err, e.takeBack(ctx, r, again))
			}
		}
	}
	if err != nil {
		e.Warn(err.Error())
	}
}

func (e *Engine) takeBack(ctx context.Context, r *response.Response, again bool) error {
	undos, claimed, err := e.ledger().Claim(*r, e.Applier.Now())
	if !claimed { // With an error besides, the disk is full, which must not keep a countermeasure in force.
		return err
	}
	failed := e.undo(ctx, r, undos)
	gaveUp, err := e.ledger().Release(r.ID, failed, e.Applier.Now())
	switch {
	case len(failed) == 0 && again && r.Outcome != repairs.Failed:
		err = errors.Join(err, e.breaker().Release(r.Key, r.CulpritID, r.Unlocked))
	case gaveUp:
		e.Warn(fmt.Sprintf("gave up taking back %s (%s); see to it by hand", r.What, r.Rule))
	}
	return err
}

// undo tries each, whatever became of the others, and returns those that failed.
func (e *Engine) undo(ctx context.Context, r *response.Response, undos []plan.Undo) (failed []plan.Undo) {
	boot := e.ledger().Boot
	for _, undo := range undos {
		var steps []plan.Step
		for _, spec := range undo.Commands {
			steps = append(steps, plan.Step{Object: spec.String(), Changes: []plan.Change{plan.Run{Command: spec}}})
		}
		if len(steps) == 0 || undo.Lapsed(boot) {
			continue
		}
		if !e.Submit(ctx, report.Rule{Place: r.Place, Section: shell.Section.Name, Subject: steps[0].Object, Incidents: r.Incidents}, steps...) {
			failed = append(failed, undo)
		}
	}
	return failed
}

// Submit carries out steps that no policy of this run asks for, up to the first that fails, and reports them as one rule.
// It returns whether none failed.
func (e *Engine) Submit(ctx context.Context, of report.Rule, steps ...plan.Step) bool {
	of.Outcome = report.Repaired
	for _, step := range steps {
		shown, err := report.Step{Time: e.Applier.Now(), Object: step.Object}, step.Err
		if err == nil {
			err = e.carryOut(ctx, &of, &shown, step.Changes, func() {}).Err
		}
		if shown.Private && !e.ShowPrivate {
			shown.Diff = ""
		}
		if err != nil {
			shown.Error = failure(step.Object, err)
			of.Outcome, of.Reason = report.Failed, shown.Error
		}
		e.Printer.Step(&of, shown, e.Dry, e.Inform)
		if of.Add(shown); err != nil {
			break
		}
	}
	e.Report.Add(of)
	return of.Outcome != report.Failed
}
