package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
)

// turn is one rule being carried out.
type turn struct {
	run     *policyRun
	rule    rule.Rule
	guard   policy.Guard
	options common
	// name is the same for this rule in every run.
	name   string
	record report.Rule
	// attempt is nil outside a rehearsal.
	attempt *Attempt
	// piece is nil, unless spread= leaves the rule only some of its files.
	piece func(path string) bool

	changed, wrong bool
	failures       int
	// skipped says why the rule, or a part of it, was not carried out.
	skipped string
	// quiet is for a rule whose guard is false, which is too usual for -I to tell.
	quiet bool
	// admitted and heldBack hold restraint's answer, once it has been asked.
	admitted, heldBack bool
	// postponed is true if a lock or an interrupt kept the rule from its work.
	postponed bool
	// oneOfSeveral is true if a list gave its item more rules. owedAhead is true once oweAhead has been called.
	oneOfSeveral, owedAhead bool
	// defined are the classes that it has set, and method counts the outcomes in the method that it called.
	defined []string
	method  report.Counts
	// before, for a part of a service, sees each step's changes first and may refuse them.
	before func([]plan.Change) error
}

func (t *turn) perform(ctx context.Context, defaults common) {
	r := t.run
	if ctx.Err() != nil { // The rest of a list.
		t.skipped, t.quiet = interrupted, true
		return
	}
	if r.depth > 0 && r.reply.take(t.rule, r.scope) {
		return
	}
	reader := rule.NewReader(t.rule, r.scope)
	action, options := compile(reader, defaults)
	if err := firstError(reader.Finish()); err != nil {
		t.submit(ctx, plan.Step{Err: err})
		return
	}
	t.options, t.name = options, r.names.next(t.withParts())
	t.record.Name = t.name
	if t.guard.Lent && len(t.owing()) == 0 { // Only other members of its list are owed.
		t.skipped, t.quiet = t.guard.Text+" does not hold", true
		return
	}
	held, err := r.acquireForRule(ctx, t.rule, t.name, limitsOfRule(action, options.limits))
	if t.skipped = held.Refused; err != nil || t.skipped != "" {
		t.postponed = true
		t.submit(ctx, plan.Step{Err: err})
		return
	}
	acted := t.whenDue(ctx, func() { t.actOrRehearse(ctx, action) })
	t.postponed = !acted || ctx.Err() != nil
	t.record.Surveyed = !t.postponed && !t.heldBack && t.piece == nil
	release := held.Release
	if t.heldBack || t.postponed {
		release = held.Abandon
	}
	if err := release(); err != nil {
		r.Warn(err.Error())
	}
}

func (t *turn) act(ctx context.Context, action rule.Action) {
	r := t.run
	t.noteUnknownGuard()
	verdict, err := t.planInService(ctx, action, &rule.Host{
		FS: r.Applier.FS, Now: r.Applier.Now, Dirs: r.Applier.Dirs, Policy: r.scope, Dry: r.Dry, Query: r.Applier.Runner.Run,
		Piece: t.piece, Server: r.server, Inputs: r.Inputs, Edited: r.edits, Call: t.call,
		Submit: func(step plan.Step) plan.Result { return t.submit(ctx, step) },
	})
	t.submit(ctx, plan.Step{Object: t.rule.Subject.Text, Err: err})
	if r.Dry && len(t.record.Steps) == 0 && t.skipped == "" {
		kept := report.Step{Object: t.rule.Subject.Text}
		r.pretend.doubt(&kept, r.Applier.FS)
		t.show(kept)
	}
	if t.heldBack && !t.changed && t.rule.Section.Is(rule.Commands) {
		return
	}
	switch {
	case verdict == rule.Yes, verdict == rule.ByChange && t.changed:
		t.define(t.options.define)
	case verdict == rule.No, verdict == rule.ByChange && t.failures == 0 && t.skipped == "":
		t.define(t.options.elseDefine)
	case verdict == rule.Unknown && r.Dry:
		r.unknown = slices.Concat(r.unknown, t.options.define, t.options.elseDefine)
	}
}

func (t *turn) define(classes []string) {
	for _, class := range classes {
		if t.run.scope.Define(class, t.guard.FeedClasses...); !slices.Contains(t.defined, class) {
			t.defined = append(t.defined, class)
		}
	}
}

// end settles the outcome, and reports it.
func (t *turn) end() {
	t.account()
	switch record := &t.record; {
	case t.failures > 0:
		record.Outcome = report.Failed
		if t.failures > 1 {
			record.Reason += fmt.Sprintf(" (and %d more)", t.failures-1)
		}
	case t.changed:
		record.Outcome = report.Repaired
	case t.skipped != "":
		record.Outcome, record.Reason = report.Skipped, t.skipped
	case t.wrong:
		record.Outcome, record.Reason = report.Skipped, "the rule only warns"
	default:
		record.Outcome = report.Kept
	}
	t.run.Printer.Rule(&t.record, !t.quiet && !t.wrong && (t.options.inform || t.run.Dry))
	t.run.Report.Add(t.record)
}

// firstError is for the mistakes that checking could not find, because they lie in values from the host.
func firstError(problems []rule.Problem) error {
	for _, p := range problems {
		if !p.Warning || p.Stops {
			return errors.New(p.Problem + "; " + p.Remedy)
		}
	}
	return nil
}
