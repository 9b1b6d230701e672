package query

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

	"homeostat/envd/internal/demo"
	"homeostat/envd/internal/pipeline"
	"homeostat/graph"
)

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
		return BadInput("--format is png, svg or dat, not %q", o.Format)
	}
	if o.Format == "dat" && len(o.Kinds) > 0 {
		return BadInput("--kind chooses among pictures; leave it out with --format dat")
	}
	for _, kind := range o.Kinds {
		if kind != "overview" && pictureOf(kind) == nil {
			return BadInput("--kind is week, distribution, history, heatmap or overview, not %q", kind)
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
		o.Host = demo.Name + " (simulated)"
	}
	names := a.observableNames()
	if len(o.Names) > 0 {
		names = nil
		for _, name := range o.Names { // Columns keep the order in which they were asked for.
			matches, err := a.resolve([]string{name})
			if err != nil {
				return err
			}
			names = append(names, slices.DeleteFunc(matches, func(match string) bool { return slices.Contains(names, match) })...)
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

// recentHistory is how far back pictures of history go, unless told otherwise.
const recentHistory = 7 * 24 * time.Hour

// graphSeries judges an observable's history again, so that each sample has the band of its own
// time, and not one that has since learned from it.
func (a *Archive) graphSeries(ctx context.Context, name string, o GraphOptions) (graph.Series, error) {
	observable, err := a.Observable(name)
	if err != nil {
		return graph.Series{}, err
	}
	s := graph.Series{
		Name: name, Description: observable.Description, Unit: string(observable.Unit), Source: o.Host,
		Zone: a.config.RulesFor(observable).Learning.Zone, From: o.Within.From, To: a.overview.Newest,
	}
	if !o.Within.To.IsZero() {
		s.To = o.Within.To.Add(-time.Millisecond)
	}
	// Before this, only the heat map shows samples. The day more is for a week with a clock change.
	detailed := s.To.Add(-recentHistory - 24*time.Hour)
	if !s.From.IsZero() && s.From.Before(detailed) {
		detailed = s.From
	}
	judged, err := a.replay(ctx, []string{name}, o.Within.To, true, func(round *pipeline.Round) {
		if s.Record(round.Time, round.Series[0].Band, round.Series[0].Verdict); round.Time.Before(detailed) {
			s.Points = keepExtremes(s.Points)
		}
	})
	s.Model = judged.Series(name).Model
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
