package graph

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"homeostat/graph/internal/chart"
)

const (
	overviewWidth = 1280
	tileColumns   = 4
	tileHeight    = 132
	mostTiles     = 96
	// tileBuckets is how many stretches of time a tile tells apart.
	tileBuckets = 300
)

// Overview is a sheet with the recent history of many series. It keeps little of each.
type Overview struct {
	// Title and Source are shown as plain text.
	Title, Source string

	tiles []Series
	// steady and silent name the series that need no tile.
	steady, silent []string
	from, to       time.Time
}

// Add takes in a series, from its From to its To.
func (o *Overview) Add(s Series) {
	from, to := s.period()
	points := between(s.Points, from, to)
	if len(points) == 0 {
		o.silent = append(o.silent, s.Name)
		return
	}
	if o.to.IsZero() || from.Before(o.from) {
		o.from = from
	}
	if o.to.IsZero() || to.After(o.to) {
		o.to = to
	}
	if values := valueExtent(points); values.Low == values.High && len(s.incidentsIn(from, to)) == 0 {
		o.steady = append(o.steady, s.Name+" = "+chart.Label(values.Low, s.Unit))
		return
	}
	s.Model, s.From, s.To, s.Incidents = nil, from, to, s.incidentsIn(from, to)
	if len(points) <= 2*tileBuckets {
		s.Points = slices.Clone(points)
	} else {
		bucket := to.Sub(from)/tileBuckets + 1
		s.Points = thin(points, from, bucket)
		for i, in := range s.Incidents { // Thinning moves a peak by up to a bucket.
			s.Incidents[i] = Incident{in.From.Add(-bucket), in.To.Add(bucket)}
		}
	}
	o.tiles = append(o.tiles, s)
}

// thin keeps the lowest and the highest point of each bucket, evenly spaced so that gaps still show.
func thin(points []Point, from time.Time, bucket time.Duration) []Point {
	byValue := func(a, b Point) int { return cmp.Compare(a.Value, b.Value) }
	var kept []Point
	for i := range tileBuckets {
		start := from.Add(time.Duration(i) * bucket)
		within := between(points, start, start.Add(bucket))
		if len(within) == 0 {
			continue
		}
		first, second := slices.MinFunc(within, byValue), slices.MaxFunc(within, byValue)
		if second.Time.Before(first.Time) {
			first, second = second, first
		}
		first.Time, second.Time = start.Add(bucket/4), start.Add(bucket/4*3)
		kept = append(kept, first, second)
	}
	return kept
}

// Write draws the sheet. Series with incidents come first; beyond 96, the rest are only named.
func (o *Overview) Write(w io.Writer, format Format) error {
	slices.SortStableFunc(o.tiles, func(a, b Series) int { return min(len(b.Incidents), 1) - min(len(a.Incidents), 1) })
	tiles := o.tiles[:min(len(o.tiles), mostTiles)]
	var others []string
	for _, s := range o.tiles[len(tiles):] {
		others = append(others, s.Name)
	}
	notes := slices.Concat(wrapped("Not drawn", others), wrapped("Unchanged", o.steady), wrapped("No samples", o.silent))
	const top, noteHeight = 92, 15
	bottom := float64(top + (len(tiles)+tileColumns-1)/tileColumns*tileHeight)
	sheet := newSheet(format, overviewWidth, bottom+float64(len(notes)*noteHeight)+margin)
	heading(sheet, 0, Series{Name: o.Title, Source: o.Source}, during(o.from, o.to))
	sheet.Legend(chart.XY{X: margin, Y: 68}, textSize, bandKeys("Measured"))
	const width = (overviewWidth - margin) / tileColumns
	for i, s := range tiles {
		x, y := float64(margin+i%tileColumns*width), float64(top+i/tileColumns*tileHeight)
		drawTile(sheet, chart.Box{Left: x, Top: y, Right: x + width - margin, Bottom: y + tileHeight}, s)
	}
	style := chart.Style{Size: 10, Ink: chart.Muted}
	for i, note := range notes {
		sheet.Text(chart.XY{X: margin, Y: bottom + 8 + float64(i*noteHeight)}, sheet.Fit(note, style, overviewWidth-2*margin), style)
	}
	return sheet.Write(w)
}

func drawTile(sheet *chart.Sheet, box chart.Box, s Series) {
	room := box.Right - box.Left
	if n := len(s.Incidents); n > 0 {
		count := fmt.Sprintf("%d incidents", n)
		if n == 1 {
			count = "1 incident"
		}
		room -= 8 + sheet.Text(chart.XY{X: box.Right, Y: box.Top + 6}, count, chart.Style{Size: 10, Ink: vermilion, Bold: true, Align: chart.Right})
	}
	title := chart.Style{Size: 12, Ink: chart.Ink, Bold: true}
	sheet.Text(chart.XY{X: box.Left, Y: box.Top + 6}, sheet.Fit(s.Name, title, room), title)
	box.Top, box.Bottom = box.Top+24, box.Bottom-30
	historyPanel(sheet, box, 9, s)
}

// wrapped lists names in a few lines that fit the sheet.
func wrapped(label string, names []string) []string {
	const letters, mostLines = 230, 12
	if len(names) == 0 {
		return nil
	}
	lines := []string{label + ":"}
	for i, name := range names {
		if len(lines[len(lines)-1])+len(name) > letters && i > 0 {
			if len(lines) == mostLines {
				return append(lines, fmt.Sprintf("and %d more", len(names)-i))
			}
			lines = append(lines, "")
		}
		lines[len(lines)-1] = strings.TrimSpace(lines[len(lines)-1] + " " + name + ",")
	}
	lines[len(lines)-1] = strings.TrimSuffix(lines[len(lines)-1], ",")
	return lines
}
