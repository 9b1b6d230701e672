package envd

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"homeostat/datasets"
	"homeostat/graph"
	"homeostat/learn"
)

// recentHistory is how far back pictures of history go, unless told otherwise.
const recentHistory = 7 * 24 * time.Hour

// GraphOptions say what to draw.
type GraphOptions struct {
	// Names are observables. With none, all are drawn whose history ever changes.
	Names []string
	// Format is png, svg or dat.
	Format string
	// Kinds are week, distribution, history, heatmap and overview. The default is all, but for the
	// overview if there are Names.
	Kinds []string
	// Within bounds the recent history; its end is also that of the other kinds. The default is
	// the week up to the newest sample.
	Within Range
	// Host names the host in the pictures.
	Host string
}

// Check reports a mistake in the options as an InputError.
func (o GraphOptions) Check() error {
	if !slices.Contains([]string{"png", "svg", "dat"}, o.Format) {
		return badInput("--format is png, svg or dat, not %q", o.Format)
	}
	if o.Format == "dat" && len(o.Kinds) > 0 {
		return badInput("--kind chooses among pictures; leave it out with --format dat")
	}
	for _, kind := range o.Kinds {
		if kind != "overview" && pictureOf(kind) == nil {
			return badInput("--kind is week, distribution, history, heatmap or overview, not %q", kind)
		}
	}
	return o.Within.check()
}

func pictureOf(kind string) func(io.Writer, graph.Format, graph.Series) error {
	return map[string]func(io.Writer, graph.Format, graph.Series) error{
		"week": graph.Week, "distribution": graph.Distribution, "heatmap": graph.HeatMap,
		"history": func(w io.Writer, f graph.Format, s graph.Series) error { return graph.History(w, f, s) },
	}[kind]
}

// Graph makes pictures or columns, and hands them to save one at a time.
func (a *Archive) Graph(ctx context.Context, o GraphOptions, save func(graph.File) error) error {
	if err := o.Check(); err != nil {
		return err
	}
	if a.overview.Simulated {
		o.Host = demoName + " (simulated)"
	}
	names := a.Names()
	if len(o.Names) > 0 {
		names = nil
		for _, name := range o.Names { // Columns keep the order in which they were asked for.
			observable, err := a.Observable(name)
			if err != nil {
				return err
			}
			if !slices.Contains(names, observable.Name) {
				names = append(names, observable.Name)
			}
		}
	}
	if o.Format == "dat" {
		return a.saveColumns(ctx, names, o, save)
	}
	if len(o.Kinds) == 0 {
		if o.Kinds = []string{"week", "distribution", "history", "heatmap"}; len(o.Names) == 0 {
			o.Kinds = append(o.Kinds, "overview")
		}
	}
	return a.savePictures(ctx, names, o, save)
}

func (a *Archive) saveColumns(ctx context.Context, names []string, o GraphOptions, save func(graph.File) error) error {
	var columns graph.Columns
	saveAll := func(files []graph.File) error {
		for _, file := range files {
			if err := save(file); err != nil {
				return err
			}
		}
		return nil
	}
	for _, name := range names {
		s, err := a.graphSeries(ctx, name, o)
		if err == nil && (len(s.Points) > 0 || len(o.Names) > 0) {
			err = saveAll(columns.Add(s))
		}
		if err != nil {
			return err
		}
	}
	return saveAll(columns.Files())
}

func (a *Archive) savePictures(ctx context.Context, names []string, o GraphOptions, save func(graph.File) error) error {
	format := graph.Format(o.Format)
	var saving sync.Mutex
	render := func(name string, draw func(io.Writer) error) error {
		var data bytes.Buffer
		if err := draw(&data); err != nil {
			return err
		}
		saving.Lock()
		defer saving.Unlock()
		return save(graph.File{Name: name + "." + o.Format, Data: data.Bytes()})
	}
	painters, ctx := errgroup.WithContext(ctx)
	painters.SetLimit(min(4, runtime.GOMAXPROCS(0)))
	overview := graph.Overview{Title: cmp.Or(o.Host, "Overview")}
	for _, name := range names {
		s, err := a.graphSeries(ctx, name, o)
		if err != nil {
			return cmp.Or(painters.Wait(), err)
		}
		overview.Add(s)
		if len(o.Names) == 0 && !slices.ContainsFunc(s.Points, func(p graph.Point) bool { return p.Value != s.Points[0].Value }) {
			continue
		}
		painters.Go(func() (err error) {
			for _, kind := range o.Kinds {
				if draw := pictureOf(kind); draw != nil && err == nil {
					err = render(name+"-"+kind, func(w io.Writer) error { return draw(w, format, s) })
				}
			}
			return err
		})
	}
	if err := painters.Wait(); err != nil || !slices.Contains(o.Kinds, "overview") {
		return err
	}
	return render("overview", func(w io.Writer) error { return overview.Write(w, format) })
}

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
	err = a.History(ctx, []string{name}, Range{To: o.Within.To}, func(page []datasets.Series) error {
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
	model, err := a.Model(ctx, name)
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
