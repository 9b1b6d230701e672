package envd

import (
	"io"
	"slices"
	"time"

	"homeostat/datasets"
	"homeostat/graph"
	"homeostat/learn"
)

// PlotReplay draws the series of a history file as new models judge them: one above another, or
// as an overview if they are many.
func PlotReplay(w io.Writer, format graph.Format, source string, all []datasets.Series, settings learn.Settings) error {
	const mostStacked = 6
	var stack []graph.Series
	overview := graph.Overview{Title: source}
	from, to := commonPeriod(all)
	for _, samples := range all {
		s := graph.Series{Name: samples.Name, Source: source, Zone: settings.Zone, From: from, To: to, Points: make([]graph.Point, 0, len(samples.Times))}
		model := learn.New(settings)
		for i, milli := range samples.Times {
			t := time.UnixMilli(milli)
			band := model.Expect(t)
			s.Record(t, band, model.Observe(t, samples.Values[i]))
		}
		if len(all) > mostStacked {
			overview.Add(s)
		} else {
			stack = append(stack, s)
		}
	}
	if len(all) > mostStacked {
		return overview.Write(w, format)
	}
	return graph.History(w, format, stack...)
}

// commonPeriod holds every sample, so that series drawn together share their axis of time.
func commonPeriod(all []datasets.Series) (from, to time.Time) {
	var ends []int64
	for _, s := range all {
		if n := len(s.Times); n > 0 {
			ends = append(ends, s.Times[0], s.Times[n-1])
		}
	}
	if len(ends) == 0 {
		return from, to
	}
	return time.UnixMilli(slices.Min(ends)), time.UnixMilli(slices.Max(ends))
}
