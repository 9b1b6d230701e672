// Package query is what commands ask of a state folder or of a history file: status, incidents, graphs, backtests,
// import and export, forgetting, quiet times and silences. All of it works whether or not a daemon is running.
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/control"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
	"homeostat/learn"
)

// Options say which state folder to open.
type Options = control.Options

// Archive is a state folder's history, models and journal, whether or not a daemon is running
// on it. It is not safe for concurrent use.
type Archive struct {
	client   *control.Client
	logf     func(format string, args ...any)
	overview control.Overview
	config   *config.Config
}

// InputError is a mistake in what the caller asked for. Nothing was changed.
type InputError struct{ error }

// Unwrap returns the mistake.
func (e InputError) Unwrap() error { return e.error }

// BadInput returns an InputError.
func BadInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// Open reaches history through the running daemon, or else takes the folder's lock until Close.
// In that case a process of root's becomes the folder's owner, for good.
func Open(ctx context.Context, o Options) (*Archive, error) {
	client, err := control.Connect(ctx, o)
	if err != nil {
		return nil, err
	}
	a := &Archive{client: client, logf: o.Logf}
	if err := a.refresh(ctx); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return a, nil
}

func (a *Archive) refresh(ctx context.Context) (err error) {
	if a.overview, err = a.client.Overview(ctx); err == nil {
		a.config, err = config.Parse(a.overview.SettingsPath, a.overview.SettingsText)
	}
	return err
}

// Close releases the socket or the folder.
func (a *Archive) Close() error { return a.client.Close() }

// Live reports whether a running daemon stands behind the archive.
func (a *Archive) Live() bool { return a.client.Live() }

// observableNames lists the observables that the host has or that history holds, sorted.
func (a *Archive) observableNames() []string {
	names := make([]string, len(a.overview.Observables))
	for i, o := range a.overview.Observables {
		names[i] = o.Name
	}
	return names
}

// Observable finds one by its name in any letter case, or names the nearest in an InputError.
func (a *Archive) Observable(name string) (series.Observable, error) {
	lower := strings.ToLower(name)
	if i, found := slices.BinarySearch(a.observableNames(), lower); found {
		return a.overview.Observables[i], nil
	}
	return series.Observable{}, BadInput("there is no observable %q%s", name, otherwise(lower, a.observableNames()))
}

// resolve checks names, expands globs such as io_*, and returns them sorted and without repeats.
func (a *Archive) resolve(names []string) ([]string, error) {
	var resolved []string
	for _, name := range names {
		if series.IsGlob(name) {
			glob := series.Globs{strings.ToLower(name)}
			matches := slices.DeleteFunc(slices.Clone(a.observableNames()), func(known string) bool { return !glob.Has(known) })
			if len(matches) == 0 {
				return nil, BadInput("no observable matches %q; `envd status --all` lists them", name)
			}
			resolved = append(resolved, matches...)
			continue
		}
		o, err := a.Observable(name)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, o.Name)
	}
	slices.Sort(resolved)
	return slices.Compact(resolved), nil
}

// model returns a copy of what has been learned about an observable.
func (a *Archive) model(ctx context.Context, name string) (*learn.Model, error) {
	o, err := a.Observable(name)
	if err != nil {
		return nil, err
	}
	state, err := a.client.Model(ctx, o.Name)
	if err != nil {
		return nil, err
	}
	return learn.Restore(state, a.config.RulesFor(o).Learning)
}

// Range is a stretch of time, from From until just before To. A zero time is no bound.
type Range struct{ From, To time.Time }

func (r Range) check() error {
	if !r.From.IsZero() && !r.To.IsZero() && !r.To.After(r.From) {
		return BadInput("--to (%s) must be later than --from (%s)", r.To.Format(time.DateTime), r.From.Format(time.DateTime))
	}
	return nil
}

// history visits the named observables, or all, a page of at most a day at a time, oldest first.
// A page's series are in order of name, and none is empty. It ends where history did on opening.
func (a *Archive) history(ctx context.Context, names []string, within Range, visit func(page []series.History) error) error {
	names, err := a.resolve(names)
	if err = errors.Join(err, within.check()); err != nil || a.overview.Newest.IsZero() {
		return err
	}
	after, through := time.Time{}, a.overview.Newest
	if !within.From.IsZero() {
		after = within.From.Add(-time.Nanosecond)
	}
	if !within.To.IsZero() && !within.To.After(through) {
		through = within.To.Add(-time.Nanosecond)
	}
	return a.client.Read(ctx, names, after, through, func(page archive.Page) error {
		if page.Damaged {
			a.logf("warning: some history before %s is damaged, and was left out", page.Through.Format(time.DateTime))
		}
		if len(page.Series) == 0 {
			return nil
		}
		return visit(page.Series)
	})
}

// replay judges the history of the named observables, or all, from its start until just before a time, with new
// models, as the daemon would have with its present settings and journal.
func (a *Archive) replay(ctx context.Context, names []string, until time.Time, bands bool, visit func(*pipeline.Round)) (*pipeline.Pipeline, error) {
	settings := a.config.Pipeline()
	settings.Bands, settings.SeriesOnly = bands, len(names) > 0
	p := pipeline.New(settings)
	for i := range a.overview.Observables {
		if o := &a.overview.Observables[i]; len(names) == 0 || slices.Contains(names, o.Name) {
			p.Define(o, 0)
		}
	}
	r := pipeline.NewReplay(p, a.config.Interval)
	r.Periods, r.Visit = a.overview.Periods, func(round *pipeline.Round) error { visit(round); return ctx.Err() }
	r.Silenced = func(t time.Time) func(string) bool { return silence.Covering(a.config.Alerts.OpenWindows(t)) }
	switchedOff := func(h series.History) bool { // It is judged only if it is asked for by name.
		return len(names) == 0 && a.config.RulesFor(series.Named(h.Name)).Off
	}
	add := func(page []series.History) error { return r.Add(slices.DeleteFunc(page, switchedOff)) }
	if err := a.history(ctx, names, Range{To: until}, add); err != nil {
		return p, err
	}
	return p, r.Flush()
}
