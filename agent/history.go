package agent

import (
	"context"
	"time"

	"homeostat/agent/internal/runlog"
	"homeostat/internal/state/statedir"
)

// HistoryOptions say which part of the run records to look at.
type HistoryOptions struct {
	Dirs statedir.Dirs
	// Since and Until are zero for no limit.
	Since, Until time.Time
	// Path, unless empty, selects a file, all below a folder, a wildcard's matches, or a package, unit or process.
	Path string
	// Warn is told of records that cannot be read.
	Warn func(message string)
}

// HistoryReport is what changed, and how long things were wrong.
type HistoryReport struct{ runlog.Answer }

// Text is the report in lines that are safe for a terminal. all adds the runs in which nothing happened.
func (r *HistoryReport) Text(all, diffs bool) string {
	return r.Answer.Text(runlog.Style{All: all, NoDiffs: !diffs})
}

// History reads the run records, and writes nothing.
func History(o HistoryOptions) (*HistoryReport, error) {
	question := runlog.Question{Since: o.Since, Until: o.Until}
	if o.Path != "" {
		question.Paths = runlog.Spellings(o.Path)
	}
	answer, err := runlog.Ask(question, func(visit func(runlog.Record)) error {
		log := runlog.Log{Dirs: o.Dirs}
		return log.Read(func(r runlog.Record) { visit(log.WithBackups(r)) }, func(err error) { o.Warn(err.Error()) })
	})
	return &HistoryReport{*answer}, err
}

// newRecorder must be called before a pause can make the run dry.
func (r *runner) newRecorder() *runlog.Recorder {
	return &runlog.Recorder{
		Log: runlog.Log{Dirs: r.Dirs}, Run: &r.report.Run, Off: r.Dry && !r.Record,
		Defined: r.Defined, Negated: r.Negated, LastGood: r.Snapshot != "", Warn: r.warn,
	}
}

// record stores the run. failure is why its main policy could not be read.
func (r *runner) record(ctx context.Context, failure error) {
	var mistakes []runlog.Mistake
	for _, m := range r.report.Errors {
		mistakes = append(mistakes, runlog.Mistake{File: m.File, Line: m.Line, Problem: m.Problem})
	}
	ending := runlog.Finished
	switch {
	case failure != nil:
		ending, mistakes = runlog.Refused, append(mistakes, runlog.Mistake{File: r.report.Policy, Problem: failure.Error()})
	case r.report.Refused:
		ending = runlog.Refused
	case ctx.Err() != nil:
		ending = runlog.Interrupted
	}
	r.recorder.End(ending, mistakes, time.Now())
}
