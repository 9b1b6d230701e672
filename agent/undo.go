package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/runlog/revert"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

// UndoOptions are for taking back a run or a countermeasure.
type UndoOptions struct {
	Dirs statedir.Dirs
	Dry  bool
	// Out gets what is done as text, and Warn trouble that does not stop it.
	Out  io.Writer
	Warn func(message string)
}

// UndoReport is what was taken back. Its Counts tell of what was refused or failed.
type UndoReport struct {
	report.Run
	// NotUndone are the changes that cannot be taken back, each with the reason.
	NotUndone []string `json:"cannot_undo"`
}

// ErrNoSuchRun means that the history has no stored run of that number.
var ErrNoSuchRun = errors.New("the history has no such run; envagent history gives their numbers")

// Undo puts back the files that a run changed, and lifts its countermeasures. If there is anything to do, it first
// pauses the agent until the given time, unless it is paused for longer, so that no run makes the changes again.
func Undo(ctx context.Context, o UndoOptions, sequence uint64, pauseUntil time.Time, by string) (*UndoReport, error) {
	log := runlog.Log{Dirs: o.Dirs}
	var run runlog.Record
	if err := log.From(sequence, func(r runlog.Record) bool { run = r; return false }); err != nil {
		return nil, err
	} else if run.Sequence != sequence || sequence == 0 {
		return nil, ErrNoSuchRun
	}
	ofRun := func(r *response.Response) bool { return r.Run.Truncate(time.Millisecond).Equal(run.Started) }
	responses, err := response.Ledger{Dirs: o.Dirs}.List()
	if err != nil {
		o.Warn(err.Error())
	}
	responses = slices.DeleteFunc(responses, func(r response.Response) bool { return !ofRun(&r) || r.Until.IsZero() })
	objects, notUndone := []*revert.Object{}, []string{}
	work := slices.ContainsFunc(responses, func(r response.Response) bool { return r.InForce() })
	for _, object := range revert.Objects(log.WithBackups(run), o.Dirs) {
		f := object.Repair
		switch {
		case object.Impossible == "":
			changes, _ := object.Plan(safefs.FS{})
			objects, work = append(objects, object), work || len(changes) > 0
		case !slices.ContainsFunc(responses, func(r response.Response) bool {
			return r.Place.Line == f.Line && filepath.Base(r.Place.File) == filepath.Base(f.File)
		}):
			notUndone = append(notUndone, plaintext.Safe(fmt.Sprintf("%s (%s:%d): %s", f.What(), f.File, f.Line, object.Impossible)))
		}
	}
	if run.Omitted > 0 {
		notUndone = append(notUndone, fmt.Sprintf("%d more, for which the record had no room", run.Omitted))
	}
	if p, paused, err := state.CurrentPause(o.Dirs, time.Now()); err != nil {
		return nil, err
	} else if work && !o.Dry && (!paused || !p.Until.IsZero() && p.Until.Before(pauseUntil)) {
		if err := Pause(o.Dirs, time.Now(), pauseUntil, fmt.Sprintf("run %d was undone", sequence), by); err != nil {
			return nil, err
		}
	}
	done, err := o.byCommand(fmt.Sprintf("undo %d", sequence), func(e *engine.Engine) {
		e.TakeBack(ctx, ofRun, false)
		for _, object := range objects {
			if changes, err := object.Plan(e.Applier.FS); ctx.Err() == nil && (len(changes) > 0 || err != nil) {
				f := object.Repair
				of := report.Rule{Place: rule.Place{File: f.File, Line: f.Line}, Section: f.Section, Subject: object.Path}
				e.Submit(ctx, of, plan.Step{Object: object.Path, Changes: changes, Err: err})
			}
		}
	})
	return &UndoReport{done, notUndone}, cmp.Or(err, ctx.Err())
}

// Lift takes back the countermeasures in force that have these numbers or culprits, or all of them for "all".
func Lift(ctx context.Context, o UndoOptions, words []string) error {
	all, err := response.Ledger{Dirs: o.Dirs}.List()
	if err != nil {
		return err
	}
	names := func(word string, r *response.Response) bool {
		return r.InForce() && (word == "all" || word == strconv.Itoa(r.ID) || word != "" && word == r.Culprit)
	}
	for _, word := range words {
		if word != "all" && !slices.ContainsFunc(all, func(r response.Response) bool { return names(word, &r) }) {
			return fmt.Errorf("%.80q is %w", word, ErrNotInForce)
		}
	}
	done, err := o.takeBack(ctx, func(r *response.Response) bool {
		return slices.ContainsFunc(words, func(word string) bool { return names(word, r) })
	}, false)
	if err == nil && done.Counts.Failed > 0 {
		err = errors.New("not all could be taken back; it is tried again when its time is up")
	}
	return err
}

// ErrNotInForce is for a word that names nothing to lift.
var ErrNotInForce = errors.New("no countermeasure in force; envagent pause lists them")

func (o UndoOptions) takeBack(ctx context.Context, chosen func(*response.Response) bool, again bool) (report.Run, error) {
	return o.byCommand("pause --lift", func(e *engine.Engine) { e.TakeBack(ctx, chosen, again) })
}

// byCommand gives work an engine without a policy, and records what it does.
func (o UndoOptions) byCommand(command string, work func(*engine.Engine)) (report.Run, error) {
	r := &runner{RunOptions: RunOptions{Dirs: o.Dirs, Dry: o.Dry, Inform: true, Out: o.Out, Warn: o.Warn}, report: new(RunReport)}
	r.report.Run = report.Run{Started: time.Now(), Dry: o.Dry, Rules: []report.Rule{}}
	r.recorder = r.newRecorder()
	var latest runlog.Record
	if err := r.recorder.Log.From(0, func(record runlog.Record) bool { latest = record; return true }); err != nil {
		return r.report.Run, err
	}
	r.recorder.ByCommand(command, latest)
	r.start(latest.Policy)
	r.engine.ShowPrivate = o.Dry
	if work(r.engine); len(r.report.Rules) > 0 {
		r.recorder.End(runlog.Finished, nil, time.Now())
	}
	return r.report.Run, r.engine.Close()
}
