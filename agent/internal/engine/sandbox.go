package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/state/backup"
)

// Sandbox is a run on a throwaway view of the host. It leaves out what a view cannot show, and notes
// what each rule does.
type Sandbox struct {
	// Commands lets shellcommands, scripts and validators run.
	Commands bool
	// Twice repeats at once each rule that changed something.
	Twice bool
	// IsCopied reports whether the view behaves like the host at a path.
	IsCopied func(path string) bool
	// Watch returns a function that lists the paths that have changed since.
	Watch func() func() []string
	// Attempts are in the order in which they began.
	Attempts []*Attempt

	top rule.Place
}

// Attempt is one run of a rule in a Sandbox.
type Attempt struct {
	// Top is the rule's own Place, or that of the outermost method call or service around it.
	Place, Top       rule.Place
	Section, Subject string
	// Repaired are the first of the files that it changed, and Repair says how it changed the very first.
	Repaired []string
	Repair   string
	// Backups are the paths of the copies that it kept.
	Backups   []string
	Commanded bool
	// Again says what a repetition changed, if anything.
	Again string
	// Unverified says why all or a part of the rule was left out.
	Unverified string
}

const (
	maxRepaired = 20
	notCopied   = " is not copied into the view"
)

func (t *ruleRun) actOrVerify(ctx context.Context, action rule.Action) {
	h := t.run.Sandbox
	if h == nil {
		t.act(ctx, action)
		return
	}
	if t.run.depth == 0 && t.before == nil {
		h.top = t.rule.Place
	}
	t.attempt = &Attempt{Place: t.rule.Place, Top: h.top, Section: t.rule.Section.Name, Subject: t.rule.Subject.Text}
	h.Attempts = append(h.Attempts, t.attempt)
	if t.attempt.Unverified = h.skipReason(t.rule); t.attempt.Unverified != "" {
		t.verifyParts(ctx, action)
		return
	}
	t.act(ctx, action)
	if h.Twice && t.changed && !t.rule.Section.Is(rule.Messages) {
		t.attempt.Again = t.repeat(ctx)
	}
}

// skipReason says why a rule is not even planned. It then sets neither define= nor elsedefine=.
func (h *Sandbox) skipReason(r rule.Rule) string {
	fromServer := func(o rule.Option) bool { return o.Name == "server" && !strings.EqualFold(o.Value.Text, "localhost") }
	switch section := r.Section; {
	case section.VerifySkips != "":
		return section.VerifySkips
	case section.Copies && slices.ContainsFunc(r.Options, fromServer):
		return "other hosts are not in the view"
	case section.Copies, section.Is(rule.Commands, rule.Messages): // The subject is not what these change.
	case !h.IsCopied(r.Subject.Text):
		return r.Subject.Text + notCopied
	}
	return ""
}

// repeat carries the rule out once more, and says what that changed. A command is judged by its effects.
func (t *ruleRun) repeat(ctx context.Context) string {
	again := &ruleRun{run: t.run, rule: t.rule, guard: t.guard, name: t.name, admitted: true, attempt: &Attempt{}}
	action, _ := compile(rule.NewReader(t.rule, t.run.scope), t.options)
	if !t.attempt.Commanded {
		again.act(ctx, action)
		return again.attempt.Repair
	}
	changed := t.run.Sandbox.Watch()
	again.act(ctx, action)
	if paths := changed(); len(paths) > 0 {
		return "changes " + strings.Join(paths[:min(len(paths), 3)], ", ")
	}
	return ""
}

// withholds reports whether a step must be left out of a sandbox. It takes validators off the rest.
func (t *ruleRun) withholds(step *plan.Step) bool {
	a, h := t.attempt, t.run.Sandbox
	var reason string
	switch {
	case a == nil:
		return false
	case t.rule.Section.VerifyWithholds != "":
		reason = t.rule.Section.VerifyWithholds
	case !h.Commands && (t.rule.Section.Is(rule.Commands) || slices.ContainsFunc(step.Changes, isProcessChange)):
		reason = "its command was not run"
	case !t.rule.Section.Is(rule.Commands, rule.Messages) && !h.IsCopied(step.Object):
		reason = step.Object + notCopied
	}
	a.Unverified = cmp.Or(a.Unverified, reason)
	for i, change := range step.Changes {
		if write, ok := change.(plan.Write); ok && len(write.Validators) > 0 && !h.Commands {
			write.Validators = nil
			step.Changes[i], a.Unverified = write, cmp.Or(a.Unverified, "its file was written without validate=")
		}
	}
	return reason != ""
}

// note records a step that was carried out. It does nothing outside a sandbox.
func (a *Attempt) note(step plan.Step, shown report.Step) {
	if a == nil {
		return
	}
	commanded := slices.ContainsFunc(step.Changes, isProcessChange)
	a.Commanded = a.Commanded || commanded
	onFiles := false
	for _, change := range step.Changes {
		_, isFile := change.(plan.FileChange)
		onFiles = onFiles || isFile
	}
	for _, kept := range shown.Backups {
		if kept.Reason != backup.Disabled {
			a.Backups = append(a.Backups, kept.At)
		}
	}
	if onFiles && !commanded && shown.Applied && len(a.Repaired) < maxRepaired {
		a.Repaired, a.Repair = append(a.Repaired, step.Object), cmp.Or(a.Repair, shown.What())
	}
}
