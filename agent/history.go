package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/exchange/repairs"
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
type HistoryReport struct {
	runlog.Answer
	// Countermeasures are those that answered trouble. Only a host's own history has them.
	Countermeasures []Countermeasure `json:"countermeasures,omitempty"`
}

// Countermeasure is what a rule did about trouble, and what came of it.
type Countermeasure struct {
	ID int `json:"id"`
	repairs.Action
	// Tries counts the attempts to take it back.
	Tries int `json:"undo_tries,omitempty"`
	// key is the same for a rule wherever it stands, and watched is false if there is no outcome to wait for.
	key     string
	watched bool
}

// Text says what was done and what came of it.
func (c Countermeasure) Text(zone *time.Location) string {
	if !c.watched {
		return strings.Replace(c.Action.Text(zone), ": too early to tell;", ":", 1)
	}
	return c.Action.Text(zone)
}

func countermeasures(all []response.Response, wanted func(*response.Response) bool) []Countermeasure {
	list := []Countermeasure{}
	for _, r := range all {
		if wanted(&r) {
			list = append(list, Countermeasure{ID: r.ID, Action: r.Action, Tries: r.Tries, key: r.Key, watched: len(r.Watched) > 0})
		}
	}
	return list
}

// recordOfSuccess lists the countermeasures under their rules.
func recordOfSuccess(all []Countermeasure) string {
	var p page.Page
	for len(all) > 0 {
		key := all[0].key
		ofRule := slices.DeleteFunc(slices.Clone(all), func(c Countermeasure) bool { return c.key != key })
		all = slices.DeleteFunc(slices.Clone(all), func(c Countermeasure) bool { return c.key == key })
		count := map[repairs.Outcome]int{}
		for _, c := range ofRule {
			count[c.Outcome]++
		}
		tally := "no outcome yet"
		if judged := count[repairs.Cured] + count[repairs.Uncured] + count[repairs.Failed]; judged > 0 {
			tally = fmt.Sprintf("worked %d of %s", count[repairs.Cured], page.Count(judged, "time"))
		}
		p.Linef("Countermeasure at %s: %s", ofRule[len(ofRule)-1].Rule, tally)
		for _, c := range ofRule {
			p.Linef("  %s  %s", page.Moment(c.Time), c.Text(time.Local))
		}
		p.Linef("")
	}
	return p.String()
}

// Text is the report in lines that are safe for a terminal. all adds the runs in which nothing happened.
func (r *HistoryReport) Text(all, diffs bool) string {
	return r.Answer.Text(runlog.Style{All: all, NoDiffs: !diffs, Extra: recordOfSuccess(r.Countermeasures)})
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
	now := time.Now()
	all, trouble := response.Ledger{Dirs: o.Dirs}.Settle(engine.ReadFeed(o.Dirs.Feeds(), now).Feed, now, true)
	if trouble != nil && err == nil {
		o.Warn(trouble.Error())
	}
	return &HistoryReport{*answer, countermeasures(all, func(r *response.Response) bool {
		return len(r.Watched) > 0 && !r.Time.Before(o.Since) && (o.Until.IsZero() || !r.Time.After(o.Until)) && (o.Path == "" || o.Path == r.Culprit)
	})}, err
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
