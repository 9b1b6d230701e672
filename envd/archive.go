package envd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/datasets"
	"homeostat/envd/internal/config"
	"homeostat/envd/internal/store"
	"homeostat/internal/suggest"
	"homeostat/learn"
	"homeostat/sensors"
)

// transport carries requests to a session.
type transport interface {
	// call gives the samples of a page to samples, which may keep them.
	call(ctx context.Context, q request, samples func(store.Series) error) (reply, error)
	close() error
}

// Archive is a state folder's history, models and journal, whether or not a daemon is running
// on it. It is not safe for concurrent use.
type Archive struct {
	transport transport
	logf      func(format string, args ...any)
	overview  overview
	config    *config.Config
}

// InputError is a mistake in what the caller asked for. Nothing was changed.
type InputError struct{ error }

// Unwrap returns the mistake.
func (e InputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

func newArchive(ctx context.Context, t transport, logf func(string, ...any)) (*Archive, error) {
	a := &Archive{transport: t, logf: logf}
	if err := a.refresh(ctx); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return a, nil
}

func (a *Archive) refresh(ctx context.Context) error {
	r, err := a.call(ctx, request{Op: opOverview})
	if err != nil {
		return err
	}
	a.overview = r.Overview
	a.config, err = config.Parse(r.Overview.SettingsPath, r.Overview.SettingsText)
	return err
}

func (a *Archive) call(ctx context.Context, q request) (reply, error) {
	q.Version = protocolVersion
	return a.transport.call(ctx, q, func(store.Series) error { return nil })
}

// Close releases the socket or the folder.
func (a *Archive) Close() error { return a.transport.close() }

// Live reports whether a running daemon stands behind the archive.
func (a *Archive) Live() bool {
	_, direct := a.transport.(*local)
	return !direct
}

// Names lists the observables that the host has or that history holds, sorted.
func (a *Archive) Names() []string {
	names := make([]string, len(a.overview.Observables))
	for i, o := range a.overview.Observables {
		names[i] = o.Name
	}
	return names
}

// Observable finds one by its name in any letter case, or names the nearest in an InputError.
func (a *Archive) Observable(name string) (sensors.Observable, error) {
	lower := strings.ToLower(name)
	if i, found := slices.BinarySearch(a.Names(), lower); found {
		return a.overview.Observables[i], nil
	}
	return sensors.Observable{}, badInput("there is no observable %q; did you mean %s?", name, suggest.Nearest(lower, a.Names()))
}

// resolve checks names, and returns them sorted and without repeats.
func (a *Archive) resolve(names []string) ([]string, error) {
	var resolved []string
	for _, name := range names {
		o, err := a.Observable(name)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, o.Name)
	}
	slices.Sort(resolved)
	return slices.Compact(resolved), nil
}

// Model returns a copy of what has been learned about an observable.
func (a *Archive) Model(ctx context.Context, name string) (*learn.Model, error) {
	o, err := a.Observable(name)
	if err != nil {
		return nil, err
	}
	r, err := a.call(ctx, request{Op: opModel, Names: []string{o.Name}})
	if err != nil {
		return nil, err
	}
	return learn.Restore(r.Model, a.config.RulesFor(o).Learning)
}

// Range is a stretch of time, from From until just before To. A zero time is no bound.
type Range struct{ From, To time.Time }

func (r Range) check() error {
	if !r.From.IsZero() && !r.To.IsZero() && !r.To.After(r.From) {
		return badInput("--to (%s) must be later than --from (%s)", r.To.Format(time.DateTime), r.From.Format(time.DateTime))
	}
	return nil
}

// History visits the named observables, or all, a page of at most a day at a time, oldest first.
// A page's series are in order of name, and none is empty. It ends where history did on opening.
func (a *Archive) History(ctx context.Context, names []string, within Range, visit func(page []datasets.Series) error) error {
	names, err := a.resolve(names)
	if err = errors.Join(err, within.check()); err != nil {
		return err
	}
	q := request{Version: protocolVersion, Op: opPage, Names: names, Through: a.overview.Newest}
	if !within.From.IsZero() {
		q.After = within.From.Add(-time.Nanosecond)
	}
	if !within.To.IsZero() && !within.To.After(q.Through) {
		q.Through = within.To.Add(-time.Nanosecond)
	}
	for !q.Through.IsZero() {
		page, end, err := a.page(ctx, q)
		switch {
		case err != nil || end.Through.IsZero():
			return err
		case end.Damaged:
			a.logf("warning: some history before %s is damaged, and was left out", end.Through.Format(time.DateTime))
		}
		if q.After = end.Through; len(page) > 0 {
			if err := visit(page); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Archive) page(ctx context.Context, q request) (page []datasets.Series, end pageEnd, err error) {
	const tries = 3 // A block that keeps being missed was deleted by hand, and counts as damaged.
	found := map[string]datasets.Series{}
	for range tries {
		clear(found)
		r, err := a.transport.call(ctx, q, func(batch store.Series) error {
			s := found[batch.Name]
			found[batch.Name] = datasets.Series{Name: batch.Name, Times: append(s.Times, batch.Times...), Values: append(s.Values, batch.Values...)}
			return nil
		})
		if err != nil {
			return nil, end, err
		}
		if end = r.Page; !end.Moved {
			break
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		page = append(page, found[name])
	}
	return page, end, nil
}

// rounds visits a page in order of time. A round is the samples of one moment, as positions in the page.
func rounds(page []datasets.Series, visit func(unixMilli int64, round []position) error) error {
	next := make([]int, len(page))
	var round []position
	for {
		var t int64
		round = round[:0]
		for i, s := range page {
			if next[i] == len(s.Times) {
				continue
			}
			if at := s.Times[next[i]]; len(round) == 0 || at < t {
				t, round = at, append(round[:0], position{i, next[i]})
			} else if at == t {
				round = append(round, position{i, next[i]})
			}
		}
		if len(round) == 0 {
			return nil
		}
		if err := visit(t, round); err != nil {
			return err
		}
		for _, p := range round {
			next[p.series]++
		}
	}
}

type position struct{ series, sample int }
