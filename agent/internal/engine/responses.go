package engine

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/proc"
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
	admitted, changed bool
	// restarts is true once a step that restarts or ends a program has been recorded.
	restarts bool
	// id is 0 until it is in the ledger. recorded has the keys of the undos that are.
	id       int
	recorded []string
	// what tells of the latest step, whose object is the last of so many.
	what, object   string
	steps, objects int
}

func (e *Engine) ledger() response.Ledger {
	return response.Ledger{Dirs: e.Applier.Dirs, Boot: proc.BootID(e.Applier.FS.Root)}
}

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
		for _, line := range run.Command.Line.Each(t.target.pids()) { // A signal goes to all at once.
			run.Command.Line = line
			if undo := t.undoBy(run.Command); !spares(step, undo.Processes) {
				undos = append(undos, undo)
			}
		}
	}
	return slices.DeleteFunc(undos, func(u plan.Undo) bool { return u.Key == "" || slices.Contains(t.sharedResponse().recorded, u.Key) }), nil
}

// spares reports whether a step sends a signal, and leaves out one of these processes, as with exclude=.
func spares(step plan.Step, ids []proctable.ID) bool {
	return slices.ContainsFunc(step.Changes, func(c plan.Change) bool {
		signal, ok := c.(plan.Signal)
		return ok && slices.ContainsFunc(ids, func(id proctable.ID) bool { return !slices.Contains(signal.Processes, id) })
	})
}

// undoBy makes a command a way back. It is the same as another only if it runs as the same user, in the same place and
// against the same processes.
func (t *ruleRun) undoBy(spec command.Spec) plan.Undo {
	undo := plan.Undo{Commands: []command.Spec{spec}, Processes: t.target.processesIn(spec.Line)}
	if len(undo.Processes) > 0 {
		undo.Boot = t.run.ledger().Boot
	}
	undo.Key = fmt.Sprintf("%q %v", []string{spec.String(), spec.User, spec.Group, spec.Dir, spec.Chroot}, undo.Processes)
	return undo
}

// restartWords are how commands such as systemctl, service, docker and pkill are told to restart or end a program.
var restartWords = regexp.MustCompile(`(?i)restart|kill|(^|[^a-z])stop([^a-z]|$)`)

func restarts(change plan.Change) bool {
	switch c := change.(type) {
	case plan.Signal:
		return c.Await || slices.Contains([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT}, c.Signal)
	case plan.Run:
		return restartWords.MatchString(c.Command.String())
	}
	return false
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
	firstRestart := !shared.restarts && slices.ContainsFunc(step.Changes, restarts)
	if r.Dry || r.Sandbox != nil || len(undos) == 0 && shared.steps > 1 && !firstRestart {
		return nil
	}
	shared.restarts = shared.restarts || firstRestart
	watched := response.Watched(t.causes(), r.world.Feed.Current)
	entry := response.Response{
		Action: repairs.Action{
			Time: shown.Time, Incidents: t.record.Incidents, What: shared.what, Culprit: t.target.String(), Seconds: t.options.within.Seconds(),
			Rule:        fmt.Sprintf("%s:%d", filepath.Base(t.rule.Place.File), t.rule.Place.Line),
			Observables: response.Observables(watched, r.world.Feed.Feed, r.world.Feed.Current), Restarts: shared.restarts,
		},
		ID: shared.id, Run: r.Applier.Started, Policy: r.triggers.policy, Place: t.rule.Place, Key: t.key(), CulpritID: t.target.id(), Culprits: t.target,
		Watched: watched, Cured: t.options.cured, Uncured: t.options.uncured, Undo: undos,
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
	shared.changed = shared.changed || t.changed
	if failed && t.admitted && len(t.causes()) > 0 {
		err = r.breaker().Release(t.key(), t.target.id(), r.Applier.Now().Add(max(t.options.limits.IfElapsed+time.Second, leastRetry)))
	}
	if shared.id != 0 && (failed || shared.steps > 1) {
		what := shared.what
		if shared.objects > 1 {
			what += fmt.Sprintf(", and %d more", shared.objects-1)
		}
		err = errors.Join(err, r.ledger().Finish(shared.id, r.Applier.Started, what, failed && !shared.changed))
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
