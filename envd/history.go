package envd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"homeostat/datasets"
	"homeostat/envd/internal/store"
)

// Range is a stretch of time, from From until just before To. A zero time is no bound.
type Range struct{ From, To time.Time }

func (r Range) check() error {
	if !r.From.IsZero() && !r.To.IsZero() && !r.To.After(r.From) {
		return badInput("--to (%s) must be later than --from (%s)", r.To.Format(time.DateTime), r.From.Format(time.DateTime))
	}
	return nil
}

// history visits the named observables, or all, a page of at most a day at a time, oldest first.
// A page's series are in order of name, and none is empty. It ends where history did on opening.
func (a *Archive) history(ctx context.Context, names []string, within Range, visit func(page []datasets.Series) error) error {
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
