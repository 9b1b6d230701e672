package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/action/records"
	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/runlog/report"
)

// submit reports a step and, unless this is a dry run, applies it. Nothing else calls the Applier.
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
		if !t.admit(step.Changes) {
			return plan.Result{}
		}
		describe(&shown, step.Changes)
		if r.Dry {
			r.dryRun.add(&shown, step.Changes)
		} else {
			if r.Applying != nil {
				r.Applying(&t.record, shown, slices.ContainsFunc(step.Changes, isProcessChange))
			}
			t.writeAhead()
			result = r.Applier.Apply(ctx, step.Changes)
		}
		shown.Applied, shown.Output, shown.Backups = result.Applied, output(step.Changes, result), result.Kept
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
	r := t.run
	decision, err := r.breaker().Admit(breaker.Request{
		Key:    t.name,
		Name:   fmt.Sprintf("%s %q", t.rule.Section, t.rule.Subject.Text),
		Causes: breaker.Causes(slices.Concat(t.guard.FeedClasses, r.inherited), r.world.Feed.IsSet),
		Repeat: t.options.repeat,
	}, r.Applier.Now())
	if err != nil {
		decision = breaker.Decision{Reason: err.Error(), Warning: err.Error()}
	}
	t.show(report.Step{Message: decision.Warning})
	t.admitted, t.heldBack, t.skipped = decision.Allowed, !decision.Allowed, decision.Reason
	return t.admitted
}
