package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/action/records"
	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/state/backup"
)

// ruleRun is one rule being carried out.
type ruleRun struct {
	run     *policyRun
	rule    rule.Rule
	guard   policy.Guard
	options common
	// name is the same for this rule in every run.
	name   string
	record report.Rule
	// attempt is nil outside a sandbox.
	attempt *Attempt
	// piece is nil, unless spread= leaves the rule only some of its files.
	piece func(path string) bool

	changed, wrong bool
	failures       int
	// skipped says why the rule, or a part of it, was not carried out.
	skipped string
	// quiet is for a rule whose guard is false, which is too usual for -I to tell.
	quiet bool
	// admitted and heldBack hold the circuit breaker's answer, once it has been asked.
	admitted, heldBack bool
	// postponed is true if a lock or an interrupt kept the rule from its work.
	postponed bool
	// unfinished is true if it follows a repair, and its command goes on in the background.
	unfinished bool
	// oneOfSeveral is true if a list gave its item more rules. wroteAhead is true once oweAhead has been called.
	oneOfSeveral, wroteAhead bool
	// defined are the classes that it has set, and method counts the outcomes in the method that it called.
	defined []string
	method  report.Counts
	// target is empty unless it is aimed at a culprit, and response nil until it has begun a countermeasure.
	target   target
	response *responseOfRun
	// before, for a part of a service, sees each step's changes first and may refuse them.
	before func([]plan.Change) error
}

func (t *ruleRun) perform(ctx context.Context, defaults common) {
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
	if t.guard.ByTrigger && len(t.pending()) == 0 { // The trigger is for other members of its list.
		t.skipped, t.quiet = t.guard.Text+" does not hold", true
		return
	}
	if t.settleBackground(ctx) {
		return
	}
	held, err := r.acquireForRule(ctx, t.rule, t.name+t.target.id(), limitsOfRule(action, options.limits))
	if t.skipped = held.Refused; err != nil || t.skipped != "" {
		t.postponed = true
		t.submit(ctx, plan.Step{Err: err})
		return
	}
	acted := t.whenDue(ctx, func() { t.actOrVerify(ctx, action) })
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

func (t *ruleRun) act(ctx context.Context, action rule.Action) {
	r := t.run
	t.noteUnknownGuard()
	branch, err := t.planInService(ctx, action, &rule.Host{
		FS: r.Applier.FS, Now: r.Applier.Now, Dirs: r.Applier.Dirs, Policy: r.scope, Dry: r.Dry, Query: r.Applier.Runner.Run,
		Piece: t.piece, Server: r.server, Inputs: r.Inputs, Edited: r.edits, Call: t.call,
		Submit: func(step plan.Step) plan.Result { return t.submit(ctx, step) },
	})
	t.submit(ctx, plan.Step{Object: t.rule.Subject.Text, Err: err})
	if r.Dry && len(t.record.Steps) == 0 && t.skipped == "" {
		kept := report.Step{Object: t.rule.Subject.Text}
		r.dryRun.markUnknown(&kept, r.Applier.FS)
		t.show(kept)
	}
	if t.heldBack && !t.changed && t.rule.Section.Is(rule.Commands) {
		return
	}
	switch {
	case branch == rule.Yes, branch == rule.ByChange && t.changed:
		t.define(t.options.define)
	case branch == rule.No, branch == rule.ByChange && t.failures == 0 && t.skipped == "":
		t.define(t.options.elseDefine)
	case branch == rule.Unknown && r.Dry:
		r.unknown = slices.Concat(r.unknown, t.options.define, t.options.elseDefine)
	}
}

func (t *ruleRun) define(classes []string) {
	for _, class := range classes {
		if t.run.scope.Define(class, t.guard.FeedClasses...); !slices.Contains(t.defined, class) {
			t.defined = append(t.defined, class)
		}
	}
}

// end settles the outcome, and reports it.
func (t *ruleRun) end() {
	t.updateTriggers()
	t.endResponse()
	switch record := &t.record; {
	case t.failures > 0:
		record.Outcome = report.Failed
		if t.failures > 1 {
			record.Reason += fmt.Sprintf(" (and %d more)", t.failures-1)
		}
	case t.unfinished:
		record.Outcome, record.Reason = report.Skipped, inBackground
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

// submit reports a step and, unless this is a dry run, applies it.
func (t *ruleRun) submit(ctx context.Context, step plan.Step) plan.Result {
	if t.withholds(&step) {
		return plan.Result{}
	}
	r := t.run
	shown := report.Step{Time: r.Applier.Now(), Object: step.Object, Wrong: step.Wrong, Message: step.Message, Unknown: step.Unknown}
	if step.Note != "" {
		r.Printer.Note(&t.record, step.Object+": "+step.Note, r.Dry)
	}
	if step.Err == nil && !step.Restores {
		step.Err = records.Admit(step.Changes, append(slices.Clip(r.callers), r.scope)...)
	}
	result := plan.Result{Err: step.Err}
	if len(step.Changes) > 0 && step.Err == nil {
		if !t.hasRoom(step) || !t.admit(step.Changes) {
			return plan.Result{}
		}
		if result.Err = t.recordResponse(step, &shown); result.Err == nil {
			t.keepStatus(step.Changes)
			result = r.carryOut(ctx, &t.record, &shown, step.Changes, t.writeAhead)
			t.unfinished = result.Command.Running && t.followsRepair()
		}
		t.attempt.note(step, shown)
		t.changed = t.changed || result.Err == nil
	}
	switch {
	case result.Err == nil:
		t.define(step.Define)
	case step.Retried != nil && step.Retried():
		return result
	case r.Dry && r.dryRun.explains(result.Err):
		shown.Unknown = fmt.Sprintf("%v, but an earlier rule may see to that", result.Err)
		t.skipped = "a dry run cannot know what an earlier rule leaves"
	default:
		shown.Error = failure(step.Object, result.Err)
		if t.failures++; t.failures == 1 {
			t.record.Reason = shown.Error
		}
	}
	if r.Dry && !t.changed && step.Skipped+step.Wrong != "" {
		r.dryRun.markUnknown(&shown, r.Applier.FS)
	}
	t.skipped = cmp.Or(t.skipped, step.Skipped)
	t.wrong = t.wrong || shown.Wrong != ""
	shown.QuotesHost = t.quotesHost(shown)
	t.show(shown)
	t.log(ctx, shown)
	return result
}

// carryOut describes changes and, unless this is a dry run, applies them. before is called just ahead of that.
func (e *Engine) carryOut(ctx context.Context, of *report.Rule, shown *report.Step, changes []plan.Change, before func()) (result plan.Result) {
	describe(shown, changes)
	if e.Dry {
		e.dryRun.add(shown, changes)
		return result
	}
	if e.Applying != nil {
		e.Applying(of, *shown, slices.ContainsFunc(changes, isProcessChange))
	}
	before()
	result = e.Applier.Apply(ctx, changes)
	shown.Applied, shown.Output, shown.Backups = result.Applied, output(changes, result), result.Kept
	shown.Running = result.Command.Running
	if result.Applied && len(of.Steps) < report.MaxSteps {
		shown.Edits = editsOf(changes)
	}
	return result
}

// editsOf notes what each object was and is now, for envagent undo.
func editsOf(changes []plan.Change) (edits []backup.Edit) {
	for _, change := range changes {
		if was, ok := plan.Reversible(change); ok {
			if now, err := was.FS.Lstat(was.Path); err == nil {
				_, accessOnly := change.(plan.SetAccess)
				edits = append(edits, backup.EditOf(was, now, accessOnly))
			}
		}
	}
	return edits
}

func describe(shown *report.Step, changes []plan.Change) {
	for _, change := range changes {
		shown.Changes = append(shown.Changes, change.Describe())
		if differ, ok := change.(plan.Differ); ok {
			diff, private := differ.Diff()
			shown.Diff, shown.Private = shown.Diff+diff, shown.Private || private
		}
	}
}

// output is what the step's command printed, unless that is of interest only when it fails.
func output(changes []plan.Change, result plan.Result) string {
	quiet := slices.ContainsFunc(changes, func(c plan.Change) bool { run, ok := c.(plan.Run); return ok && run.Quiet })
	if quiet && result.Err == nil {
		return ""
	}
	stdout, stderr := result.Command.Stdout, result.Command.Stderr
	if stdout != "" && stderr != "" && !strings.HasSuffix(stdout, "\n") {
		stdout += "\n"
	}
	return stdout + stderr
}

// failure names the object once.
func failure(object string, err error) string {
	if strings.Contains(err.Error(), object) {
		return err.Error()
	}
	return object + ": " + err.Error()
}

func (t *ruleRun) show(step report.Step) {
	if len(step.Changes) == 0 && step.Wrong+step.Message+step.Unknown+step.Error == "" {
		return
	}
	if step.Private && !t.run.ShowPrivate {
		step.Diff = ""
	}
	t.run.Printer.Step(&t.record, step, t.run.Dry, t.options.inform)
	t.record.Add(step)
}

func isProcessChange(c plan.Change) bool { _, ok := c.(plan.ProcessChange); return ok }

// admit asks the circuit breaker, once for the rule, before a command or signal that answers an anomaly.
func (t *ruleRun) admit(changes []plan.Change) bool {
	acts := slices.ContainsFunc(changes, isProcessChange)
	if !acts || t.admitted || t.heldBack {
		return !acts || t.admitted
	}
	r, shared, causes := t.run, t.sharedResponse(), t.causes()
	if shared.admitted { // Another member of the culprit's list.
		t.admitted = true
		return true
	}
	decision, err := r.breaker().Admit(breaker.Request{
		Key:     t.key(),
		Name:    fmt.Sprintf("%s %q", t.rule.Section, t.rule.Subject.Text),
		Causes:  causes,
		Repeat:  t.options.repeat,
		Culprit: t.target.id(), Address: t.target.isAddress(),
		Past: len(causes) > 0 && breaker.Past(causes, r.world.Feed.IsCurrent),
	}, r.Applier.Now())
	if err != nil {
		decision = breaker.Decision{Reason: err.Error(), Warning: err.Error()}
	}
	t.show(report.Step{Message: decision.Warning})
	t.admitted, t.heldBack, t.skipped = decision.Allowed, !decision.Allowed, decision.Reason
	shared.admitted = t.admitted
	return t.admitted
}
