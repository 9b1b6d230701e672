package web

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/envd/lookback"
	"homeostat/internal/exchange/feed"
)

const (
	// maxSpan is a week, with room for a change of daylight saving.
	maxSpan = 8 * 24 * time.Hour
	// chartBuckets give a week its quarters of an hour.
	chartBuckets  = 672
	glanceBuckets = 72
	// maxCharts and maxGlances bound those of one request.
	maxCharts  = 16
	maxGlances = 200
)

// chart is one observable over a span. Its size does not depend on how many samples that holds.
type chart struct {
	// Step is the width of a bucket, in milliseconds.
	Step int64 `json:"step"`
	// Points are time, mean, least and most, for each bucket that has samples.
	Points []row `json:"points"`
	// Band is time, expected value, and the deviations below and above.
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

// parseTime reads a parameter in Unix milliseconds.
func parseTime(r *http.Request, key string) (time.Time, error) {
	milli, err := strconv.ParseUint(r.URL.Query().Get(key), 10, 47)
	if err != nil {
		return time.Time{}, badRequestError{errors.New("give " + key + " in Unix milliseconds")}
	}
	return time.UnixMilli(int64(milli)), nil
}

func parseSpan(r *http.Request) (from, to time.Time, err error) {
	from, fromErr := parseTime(r, "from")
	to, toErr := parseTime(r, "to")
	if fromErr != nil || toErr != nil || !to.After(from) || to.Sub(from) > maxSpan {
		err = badRequestError{errors.New("give from and to in Unix milliseconds, at most 8 days apart")}
	}
	return from, to, err
}

// charts answers with the named observables, each against the bands that its samples were judged by. With the parameter
// normal, the model's present band stands wherever none was stored, as in the rest of this week.
func (s *Server) charts(buckets, most int) reader {
	return func(r *http.Request) (any, error) {
		from, to, err := parseSpan(r)
		if err != nil {
			return nil, err
		}
		names := strings.SplitN(r.URL.Query().Get("names"), ",", most) // The last of too many is no valid name.
		for _, name := range names {
			if err := feed.ValidName(name); err != nil {
				return nil, badRequestError{err}
			}
		}
		stored, err := s.site.Past.Charts(r.Context(), names, from, to, buckets)
		if err != nil {
			return nil, err
		}
		charts := make(map[string]chart, len(stored))
		for name, c := range stored {
			if r.URL.Query().Has("normal") {
				if c.Bands, err = s.withNormal(name, c, from, to); err != nil {
					return nil, err
				}
			}
			charts[name] = inRows(c)
		}
		return charts, nil
	}
}

func (s *Server) withNormal(name string, c lookback.Chart, from, to time.Time) ([]lookback.Band, error) {
	step := c.Step.Milliseconds()
	stored := map[int64]bool{}
	for _, b := range c.Bands {
		stored[b.Time.UnixMilli()/step] = true
	}
	var times []time.Time
	for bucket := from.UnixMilli() / step; bucket <= to.UnixMilli()/step; bucket++ {
		if !stored[bucket] {
			times = append(times, time.UnixMilli(bucket*step+step/2))
		}
	}
	expected, err := s.site.Source.Expect(name, times)
	for i, b := range expected {
		if b.Known {
			c.Bands = append(c.Bands, lookback.Band{Time: times[i], Expected: b.Expected, Below: b.Below, Above: b.Above})
		}
	}
	slices.SortFunc(c.Bands, func(a, b lookback.Band) int { return a.Time.Compare(b.Time) })
	return c.Bands, err
}

func inRows(c lookback.Chart) chart {
	rows := chart{Step: c.Step.Milliseconds(), Points: make([]row, len(c.Points)), Band: make([]row, len(c.Bands))}
	for i, p := range c.Points {
		rows.Points[i] = row{float64(p.Time.UnixMilli()), p.Mean, p.Least, p.Most}
	}
	for i, b := range c.Bands {
		rows.Band[i] = row{float64(b.Time.UnixMilli()), b.Expected, b.Below, b.Above}
	}
	return rows
}
