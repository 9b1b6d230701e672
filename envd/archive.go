package envd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homeostat/envd/internal/config"
	"homeostat/envd/internal/silence"
	"homeostat/envd/internal/store"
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

// observableNames lists the observables that the host has or that history holds, sorted.
func (a *Archive) observableNames() []string {
	names := make([]string, len(a.overview.Observables))
	for i, o := range a.overview.Observables {
		names[i] = o.Name
	}
	return names
}

// Observable finds one by its name in any letter case, or names the nearest in an InputError.
func (a *Archive) Observable(name string) (sensors.Observable, error) {
	lower := strings.ToLower(name)
	if i, found := slices.BinarySearch(a.observableNames(), lower); found {
		return a.overview.Observables[i], nil
	}
	return sensors.Observable{}, badInput("there is no observable %q%s", name, otherwise(lower, a.observableNames()))
}

// resolve checks names, expands globs such as io_*, and returns them sorted and without repeats.
func (a *Archive) resolve(names []string) ([]string, error) {
	var resolved []string
	for _, name := range names {
		if strings.ContainsAny(name, "*?[") {
			glob := silence.Scope{Observables: []string{strings.ToLower(name)}}
			matches := slices.DeleteFunc(slices.Clone(a.observableNames()), func(known string) bool { return !glob.Covers(known) })
			if len(matches) == 0 {
				return nil, badInput("no observable matches %q; `envd status --all` lists them", name)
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
	r, err := a.call(ctx, request{Op: opModel, Names: []string{o.Name}})
	if err != nil {
		return nil, err
	}
	return learn.Restore(r.Model, a.config.RulesFor(o).Learning)
}
