package envd

import (
	"cmp"
	"context"
	"slices"
	"time"

	"homeostat/datasets"
	"homeostat/graph"
)

// recentHistory is how far back pictures of history go, unless told otherwise.
const recentHistory = 7 * 24 * time.Hour

// graphSeries judges an observable's history again, so that each sample has the band of its own
// time, and not one that has since learned from it.
func (a *Archive) graphSeries(ctx context.Context, name string, o GraphOptions) (graph.Series, error) {
	observable, err := a.Observable(name)
	if err != nil {
		return graph.Series{}, err
	}
	judged := newSeries(observable, a.config)
	s := graph.Series{
		Name: name, Description: observable.Description, Unit: string(observable.Unit), Source: o.Host,
		Zone: judged.rules.Learning.Zone, Model: judged.model, From: o.Within.From, To: a.overview.Newest,
	}
	if !o.Within.To.IsZero() {
		s.To = o.Within.To.Add(-time.Millisecond)
	}
	// Before this, only the heat map shows samples. The day more is for a week with a clock change.
	detailed := s.To.Add(-recentHistory - 24*time.Hour)
	if !s.From.IsZero() && s.From.Before(detailed) {
		detailed = s.From
	}
	err = a.history(ctx, []string{name}, Range{To: o.Within.To}, func(page []datasets.Series) error {
		for i, milli := range page[0].Times {
			t := time.UnixMilli(milli)
			judged.reading.Value = page[0].Values[i]
			band := judged.model.Expect(t)
			s.Record(t, band, judged.judge(t, !a.overview.Periods.Covers(name, t), settling(a.overview.Periods, t)))
			if t.Before(detailed) {
				s.Points = keepExtremes(s.Points)
			}
		}
		return ctx.Err()
	})
	if start := s.To.Add(-recentHistory); s.From.IsZero() && len(s.Points) > 0 && s.Points[0].Time.Before(start) {
		s.From = start
	}
	if err != nil || !o.Within.To.IsZero() {
		return s, err
	}
	// The daemon's own model remembers more than history holds, unless it has yet to learn an import.
	model, err := a.model(ctx, name)
	if err == nil && model.Samples() >= s.Model.Samples() {
		s.Model = model
	}
	return s, err
}

// keepExtremes, called after each new point, leaves the lowest and the highest of every five minutes.
func keepExtremes(points []graph.Point) []graph.Point {
	const slot = 5 * time.Minute
	first := len(points) - 3
	if first < 0 || points[first].Time.Before(points[first+2].Time.Truncate(slot)) {
		return points
	}
	byValue := []int{first, first + 1, first + 2}
	slices.SortFunc(byValue, func(i, j int) int { return cmp.Compare(points[i].Value, points[j].Value) })
	return slices.Delete(points, byValue[1], byValue[1]+1)
}
