package web

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

const (
	// maxSpan is a week, with room for a change of daylight saving.
	maxSpan = 8 * 24 * time.Hour
	// chartBuckets give a week its quarters of an hour.
	chartBuckets  = 672
	glanceBuckets = 72
)

// chart is one observable over a span. Its size does not depend on how many samples that holds.
type chart struct {
	// Step is the width of a bucket, in milliseconds.
	Step int64 `json:"step"`
	// Points are time, mean, least and most, for each bucket that has samples.
	Points []row `json:"points"`
	// Band is time, expected value, and the deviations below and above, wherever the model knows them.
	Band []row `json:"band"`
}

// row is a time in Unix milliseconds and three values.
type row [4]float64

// MarshalJSON writes six figures of each value, which is more than a chart can show.
func (r row) MarshalJSON() ([]byte, error) {
	text := strconv.AppendInt([]byte{'['}, int64(r[0]), 10)
	for _, v := range r[1:] {
		const largest = 1e300 // JSON has no infinity, and the page needs room to add.
		if math.IsNaN(v) {
			v = 0
		}
		text = strconv.AppendFloat(append(text, ','), max(-largest, min(v, largest)), 'g', 6, 64)
	}
	return append(text, ']'), nil
}

type bucket struct{ count, time, mean, least, most float64 }

func (b *bucket) add(unixMilli int64, v float64) {
	if b.count++; b.count == 1 {
		b.least, b.most = v, v
	}
	b.time += (float64(unixMilli) - b.time) / b.count
	b.mean += v/b.count - b.mean/b.count
	b.least, b.most = min(b.least, v), max(b.most, v)
}

func (s *Server) series(r *http.Request) (any, error) {
	name := r.URL.Query().Get("name")
	if err := feed.ValidName(name); err != nil {
		return nil, badRequestError{err}
	}
	charts, err := s.charts(r, []string{name}, chartBuckets)
	return charts[name], err
}

// glance gives a small chart of each observable of the host itself, or with a label of that service, from one pass over history.
func (s *Server) glance(r *http.Request) (any, error) {
	var names []string
	for _, o := range s.site.Source.Now().Observables {
		ofService := o.Kind == series.Service
		// The host's view has a card for a service's observable that is odd.
		if label := r.URL.Query().Get("service"); ofService && o.Label == label || label == "" && (!ofService || o.Incident != "") {
			names = append(names, o.Name)
		}
	}
	return s.charts(r, names, glanceBuckets)
}

// grid cuts a span into buckets. They lie on multiples of their width, so that a chart which moves
// along in time keeps its shape.
type grid struct{ first, step, count int64 }

func parseGrid(r *http.Request, buckets int64) (grid, error) {
	from, fromErr := strconv.ParseInt(r.URL.Query().Get("from"), 10, 48)
	to, toErr := strconv.ParseInt(r.URL.Query().Get("to"), 10, 48)
	if fromErr != nil || toErr != nil || from < 0 || to <= from || to-from > maxSpan.Milliseconds() {
		return grid{}, badRequestError{errors.New("give from and to in Unix milliseconds, at most 8 days apart")}
	}
	step := (to - from + buckets - 1) / buckets
	return grid{first: from / step * step, step: step, count: to/step - from/step + 1}, nil
}

func (s *Server) charts(r *http.Request, names []string, buckets int64) (map[string]chart, error) {
	g, err := parseGrid(r, buckets)
	if err != nil {
		return nil, err
	}
	filled, err := s.fill(r.Context(), names, g)
	if err != nil {
		return nil, err
	}
	times := make([]time.Time, g.count+1)
	for i := range times {
		times[i] = time.UnixMilli(g.first + int64(i)*g.step)
	}
	charts := make(map[string]chart, len(names))
	for _, name := range names {
		bands, err := s.site.Source.Expect(name, times)
		if err != nil {
			return nil, err
		}
		c := chart{Step: g.step, Points: make([]row, 0, g.count), Band: make([]row, 0, len(bands))}
		for _, b := range filled[name] {
			if b.count > 0 {
				c.Points = append(c.Points, row{b.time, b.mean, b.least, b.most})
			}
		}
		for i, b := range bands {
			if b.Known {
				c.Band = append(c.Band, row{float64(times[i].UnixMilli()), b.Expected, b.Below, b.Above})
			}
		}
		charts[name] = c
	}
	return charts, nil
}

func (s *Server) fill(ctx context.Context, names []string, g grid) (map[string][]bucket, error) {
	filled := make(map[string][]bucket, len(names))
	for _, name := range names {
		filled[name] = make([]bucket, g.count)
	}
	from, to := time.UnixMilli(g.first), time.UnixMilli(g.first+g.count*g.step-1)
	return filled, s.site.Source.Scan(ctx, names, from, to, func(name string, t time.Time, v float64) {
		if i := (t.UnixMilli() - g.first) / g.step; i >= 0 && i < int64(len(filled[name])) {
			filled[name][i].add(t.UnixMilli(), v)
		}
	})
}
