package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/units"
)

const (
	defaultInForce, maxInForce = 20, 1000
	defaultWithin              = 10 * time.Minute
	maxUndoAfter               = 366 * 24 * time.Hour
	// leastRetry keeps the scheduler from using up a failing rule's three runs in as many seconds.
	leastRetry = 10 * time.Second
)

// responding holds the options that make a countermeasure end, and say what follows from its outcome.
type responding struct {
	// undo is nil if the rule has no command for it.
	undo              *shell.Command
	undoAfter, within time.Duration
	cured, uncured    []string
}

func readResponding(r *rule.Reader, action rule.Action) responding {
	r.Bool("handshake", true) // It is obeyed before the rule is expanded.
	o := responding{within: defaultWithin}
	if r.Rule.Section.Is(rule.Messages, rule.Calls) { // They change nothing themselves.
		return o
	}
	o.cured, o.uncured = r.Classes("cured"), r.Classes("uncured")
	if v, ok := r.Value("within"); ok {
		o.within = order.Duration(r, v, "within", time.Second, 24*time.Hour)
	}
	if v, ok := r.Value("undo"); ok {
		o.undo = new(shell.ReadUndo(r, v))
	}
	temporary, ok := action.(rule.Temporary)
	ends := o.undo != nil || ok && temporary.IsTemporary()
	switch v, timed := r.Value("undoafter"); {
	case timed && ends:
		o.undoAfter = order.Duration(r, v, "undoafter", time.Second, maxUndoAfter)
	case timed:
		r.Fail(rule.Value{Place: v.Place}, "undoafter= needs a way back", `add undo="command"`)
	case ends:
		r.Fail(rule.Value{Place: r.Rule.Place}, "this rule does not say when it is to be taken back", "add undoafter=10m")
	}
	return o
}

// responseOfRun is shared by the rules that a culprit's list gives, which are one countermeasure.
type responseOfRun struct {
	admitted bool
	// id is 0 until it is in the ledger. recorded has the keys of the undos that are.
	id       int
	recorded []string
	// what tells of the latest step, whose object is the last of so many.
	what, object   string
	steps, objects int
}

func (e *Engine) ledger() response.Ledger { return response.Ledger{Dirs: e.Applier.Dirs} }

// key is the rule's name for the circuit breaker and the ledger. That of a rule with a culprit must not count its lookalikes.
func (t *ruleRun) key() string {
	if len(t.target) > 0 {
		return t.member()
	}
	return t.name
}

func (t *ruleRun) causes() []string {
	return breaker.Causes(slices.Concat(t.guard.FeedClasses, t.run.inherited), t.run.world.Feed.IsSet)
}

func (t *ruleRun) sharedResponse() *responseOfRun {
	if t.response != nil {
		return t.response
	}
	if t.response = new(responseOfRun); len(t.target) > 0 {
		e, key := t.run.Engine, [2]string{t.key(), t.target.id()}
		if e.responses == nil {
			e.responses = map[[2]string]*responseOfRun{}
		}
		t.response = cmp.Or(e.responses[key], t.response)
		e.responses[key] = t.response
	}
	return t.response
}

// hasRoom holds a rule back, before it uses up its run, while too many countermeasures are in force.
func (t *ruleRun) hasRoom(step plan.Step) bool {
	r := t.run
	if t.options.undo == nil && step.Undo.Key == "" || r.Sandbox != nil || t.sharedResponse().id != 0 {
		return true
	}
	all, _ := r.ledger().List() // Recording meets the same trouble.
	if response.HasRoom(all, t.key(), t.target.id(), r.settings.mostInForce) {
		return true
	}
	if !t.heldBack {
		t.heldBack, t.skipped = true, response.ErrFull.Error()
		t.show(report.Step{Message: fmt.Sprintf("%s:%d is not carried out: %v", t.rule.Place.File, t.rule.Place.Line, response.ErrFull)})
	}
	return false
}

// newUndos returns the ways back from a step that are not yet recorded.
func (t *ruleRun) newUndos(step plan.Step) ([]plan.Undo, error) {
	undos := []plan.Undo{step.Undo}
	if t.options.undo != nil {
		run, err := t.options.undo.Change()
		if err != nil {
			return nil, fmt.Errorf("undo=: %w", err)
		}
		undos = append(undos, plan.Undo{Key: run.Command.String(), Commands: []command.Spec{run.Command}})
	}
	return slices.DeleteFunc(undos, func(u plan.Undo) bool { return u.Key == "" || slices.Contains(t.sharedResponse().recorded, u.Key) }), nil
}

// recordResponse enters a countermeasure in the ledger. With an error the step must not be made, since it would never end.
func (t *ruleRun) recordResponse(step plan.Step, shown *report.Step) error {
	r, shared := t.run, t.sharedResponse()
	undos, err := t.newUndos(step)
	if err != nil || t.rule.Section.Is(rule.Messages) || t.before != nil {
		return err
	}
	for _, undo := range undos {
		shared.recorded = append(shared.recorded, undo.Key)
		r.Printer.Note(&t.record, fmt.Sprintf("after %s it is taken back by %s", units.FormatDuration(t.options.undoAfter), undo.Commands[0]), r.Dry)
		if t.attempt != nil {
			t.attempt.Unverified = cmp.Or(t.attempt.Unverified, "its undo= was not tried")
		}
	}
	if shared.what, shared.steps = runlog.Headline(step), shared.steps+1; step.Object != shared.object {
		shared.object, shared.objects = step.Object, shared.objects+1
	}
	if r.Dry || r.Sandbox != nil || len(undos) == 0 && shared.steps > 1 {
		return nil
	}
	entry := response.Response{
		Action: repairs.Action{
			Time: shown.Time, Incidents: t.record.Incidents, What: shared.what, Culprit: t.target.String(), Seconds: t.options.within.Seconds(),
			Rule: fmt.Sprintf("%s:%d", filepath.Base(t.rule.Place.File), t.rule.Place.Line),
		},
		ID: shared.id, Run: r.Applier.Started, Policy: r.triggers.policy, Place: t.rule.Place, Key: t.key(), CulpritID: t.target.id(), Culprits: t.target,
		Watched: response.Watched(t.causes(), r.world.Feed.Current), Cured: t.options.cured, Uncured: t.options.uncured, Undo: undos,
	}
	if len(undos) > 0 {
		entry.Until, entry.Unlocked = shown.Time.Add(t.options.undoAfter), shown.Time.Add(t.options.limits.IfElapsed+leastRetry)
	} else if len(entry.Watched) == 0 {
		return nil
	}
	id, err := r.ledger().Record(entry, r.settings.mostInForce)
	switch {
	case err == nil:
		shared.id = id
	case len(undos) > 0:
		shared.recorded = shared.recorded[:len(shared.recorded)-len(undos)]
		return fmt.Errorf("not done, since it could not be taken back: %w", err)
	default: // A full disk may be the very thing that the rule is there to cure.
		r.Warn("the outcome of a countermeasure will not be known: " + err.Error())
	}
	return nil
}

// endResponse notes what was done in the end, and sees that an attempt that failed is not used up.
func (t *ruleRun) endResponse() {
	r, shared, failed := t.run, t.response, t.failures > 0
	if shared == nil || r.Dry || r.Sandbox != nil {
		return
	}
	var err error
	if failed && t.admitted && len(t.causes()) > 0 {
		err = r.breaker().Release(t.key(), t.target.id(), r.Applier.Now().Add(max(t.options.limits.IfElapsed+time.Second, leastRetry)))
	}
	if shared.id != 0 && (failed || shared.steps > 1) {
		what := shared.what
		if shared.objects > 1 {
			what += fmt.Sprintf(", and %d more", shared.objects-1)
		}
		err = errors.Join(err, r.ledger().Finish(shared.id, r.Applier.Started, what, failed && !t.changed))
	}
	if err != nil {
		r.Warn(err.Error())
	}
}

// loadOutcomes sets the classes of cured= and uncured= that this policy's earlier countermeasures have earned.
func (r *policyRun) loadOutcomes() {
	if r.Sandbox != nil {
		return
	}
	all, err := r.ledger().Settle(r.world.Feed.Feed, r.world.Seen, r.Dry)
	var told []int
	r.outcomes = map[string][]response.Response{}
	for _, earlier := range all {
		if earlier.Policy != r.triggers.policy {
			continue
		}
		for _, class := range earlier.Classes(r.world.Feed.Current) {
			var causes []string
			if earlier.Outcome == repairs.Uncured { // What follows is a countermeasure too.
				causes = earlier.Watched
			}
			r.scope.Define(class, causes...)
			if r.outcomes[class] = append(r.outcomes[class], earlier); !earlier.Told {
				told = append(told, earlier.ID)
			}
		}
	}
	if len(told) > 0 && !r.Dry {
		err = errors.Join(err, r.ledger().Tell(told))
	}
	if err != nil {
		r.Warn(err.Error())
	}
}

// TakeBack ends the chosen countermeasures, of those in force. It needs no policy. again lets their rules act once more
// against the same culprit, which someone who lifts one by hand does not want.
func (e *Engine) TakeBack(ctx context.Context, chosen func(*response.Response) bool, again bool) {
	all, err := e.ledger().List()
	for i := range all {
		if r := &all[i]; r.InForce() && chosen(r) && ctx.Err() == nil {
			if e.Dry {
				e.undo(ctx, r, response.Commands(all, *r))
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
	commands, claimed, err := e.ledger().Claim(*r, e.Applier.Now())
	if !claimed { // With an error besides, the disk is full, which must not keep a countermeasure in force.
		return err
	}
	undone := e.undo(ctx, r, commands)
	ended, err := e.ledger().Release(r.ID, undone, e.Applier.Now())
	switch {
	case undone && again && r.Outcome != repairs.Failed:
		err = errors.Join(err, e.breaker().Release(r.Key, r.CulpritID, r.Unlocked))
	case ended && !undone && r.Outcome != repairs.Failed:
		e.Warn(fmt.Sprintf("gave up taking back %s (%s); see to it by hand", r.What, r.Rule))
	}
	return err
}

func (e *Engine) undo(ctx context.Context, r *response.Response, commands []command.Spec) bool {
	var steps []plan.Step
	for _, spec := range commands {
		steps = append(steps, plan.Step{Object: spec.String(), Changes: []plan.Change{plan.Run{Command: spec}}})
	}
	return len(steps) == 0 || e.Submit(ctx, report.Rule{Place: r.Place, Section: shell.Section.Name, Subject: steps[0].Object, Incidents: r.Incidents}, steps...)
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
