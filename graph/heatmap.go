package graph

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"
	"time"

	"homeostat/graph/internal/chart"
)

const mostWeeks = 26

var noSamples = color.NRGBA{0xee, 0xef, 0xf1, 0xff}

// heatRow is one week: the highest value in each of its cells, or NaN.
type heatRow struct {
	monday time.Time
	cells  []float64
}

// HeatMap draws weeks against time of week, for the 26 weeks up to To at most.
func HeatMap(w io.Writer, format Format, s Series) error {
	rows, cellName := s.heatRows()
	rowHeight := math.Round(min(36, max(16, 300/float64(max(1, len(rows))))))
	top := 66.0
	bottom := top + rowHeight*float64(max(1, len(rows)))
	sheet := newSheet(format, pageWidth, bottom+92)
	panel := chart.Panel{
		Sheet: sheet, Box: chart.Box{Left: margin + 72, Top: top, Right: pageWidth - margin, Bottom: bottom},
		X: chart.WeekAxis(6), Y: chart.Axis{Extent: chart.Extent{High: 1}}, TextSize: textSize,
	}
	if len(rows) == 0 {
		heading(sheet, 0, s, "Week by week")
		panel.Notice("No samples")
		return sheet.Write(w)
	}
	_, to := s.period()
	heading(sheet, 0, s, "Week by week: the highest value in each "+cellName+to.Format(" (MST)"))
	scale := heatScale(rows, s.Unit)
	for i, row := range rows {
		y := top + float64(i)*rowHeight
		sheet.Text(chart.XY{X: panel.Left - 6, Y: y + rowHeight/2 - 2}, row.monday.Format("2 Jan 2006"), chart.Style{Size: textSize, Ink: chart.Muted, Align: chart.Right})
		drawCells(sheet, chart.Box{Left: panel.Left, Top: y, Right: panel.Right, Bottom: y + rowHeight - 5}, row.cells, scale.Extent)
		for _, in := range s.incidentsIn(row.monday, row.monday.AddDate(0, 0, 7).Add(-time.Millisecond)) {
			a, b := panel.At(chart.OfWeek(in.From.In(s.zone())), 0).X, panel.At(chart.OfWeek(in.To.In(s.zone())), 0).X
			sheet.Rect(chart.Box{Left: min(a, b) - 3, Top: y + rowHeight - 4.5, Right: max(a, b) + 3, Bottom: y + rowHeight - 1}, vermilion)
		}
	}
	panel.Axes()
	panel.Days(29)
	drawScale(sheet, chart.Box{Left: panel.Left, Top: bottom + 54, Right: panel.Left + 380, Bottom: bottom + 65}, scale)
	sheet.Legend(chart.XY{X: panel.Left + 430, Y: bottom + 60}, textSize, []chart.Key{
		{Label: "No samples", Ink: noSamples}, {Label: "Incident, above the mark", Ink: vermilion, Line: true},
	})
	return sheet.Write(w)
}

// heatRows folds history onto weeks, in cells long enough to hold a sample each.
func (s Series) heatRows() (rows []heatRow, cellName string) {
	_, to := s.period()
	points := between(s.Points, chart.Monday(to).AddDate(0, 0, -7*(mostWeeks-1)), to)
	if len(points) == 0 {
		return nil, ""
	}
	seconds, cellName := cellLength(points)
	for monday := chart.Monday(points[0].Time.In(s.zone())); !monday.After(to); monday = monday.AddDate(0, 0, 7) {
		cells := slices.Repeat([]float64{math.NaN()}, chart.Week/seconds)
		for _, p := range between(points, monday, monday.AddDate(0, 0, 7).Add(-time.Nanosecond)) {
			if cell := &cells[int(chart.OfWeek(p.Time.In(s.zone())))/seconds]; math.IsNaN(*cell) || p.Value > *cell {
				*cell = p.Value
			}
		}
		rows = append(rows, heatRow{monday, cells})
	}
	return rows, cellName
}

func cellLength(points []Point) (seconds int, name string) {
	var step float64
	if len(points) > 2 {
		step = max(pace(points, 1), pace(points, len(points)/2)).Seconds() * 0.95
	}
	switch {
	case step <= 1800:
		return 1800, "half hour"
	case step <= 3600:
		return 3600, "hour"
	}
	for _, hours := range []int{2, 3, 6, 12} {
		if step <= float64(hours*3600) {
			return hours * 3600, fmt.Sprintf("%d hours", hours)
		}
	}
	return chart.Day, "day"
}

// heatScale leaves out rare extremes, which would take all the colour.
func heatScale(rows []heatRow, unit string) chart.Axis {
	var values []float64
	for _, row := range rows {
		values = append(values, row.cells...)
	}
	values = slices.DeleteFunc(values, math.IsNaN)
	slices.Sort(values)
	last, extent := len(values)-1, bulk(values, 1)
	if room := bulk(values, 5).Tripled(); room.Low < room.High {
		extent = chart.Extent{Low: room.Clamp(extent.Low), High: room.Clamp(extent.High)}
	} else if extent.Low == extent.High {
		extent = bulk(values, 0)
	}
	scale := chart.ValueAxis(extent, unit, 5)
	if end := &scale.Ticks[0]; values[0] < end.At {
		end.Label = "≤ " + end.Label
	}
	if end := &scale.Ticks[len(scale.Ticks)-1]; values[last] > end.At {
		end.Label = "≥ " + end.Label
	}
	return scale
}

// drawCells paints from left to right. Each colour runs on under the next, so that no seam shows.
func drawCells(sheet *chart.Sheet, box chart.Box, cells []float64, scale chart.Extent) {
	inkOf := func(value float64) color.NRGBA {
		if math.IsNaN(value) {
			return noSamples
		}
		return viridis(scale.Share(value))
	}
	width := (box.Right - box.Left) / float64(len(cells))
	for i := 0; i < len(cells); {
		start, ink := i, inkOf(cells[i])
		for i < len(cells) && inkOf(cells[i]) == ink {
			i++
		}
		right := min(box.Right, box.Left+float64(i)*width+1)
		sheet.Rect(chart.Box{Left: box.Left + float64(start)*width, Top: box.Top, Right: right, Bottom: box.Bottom}, ink)
	}
}

func drawScale(sheet *chart.Sheet, box chart.Box, scale chart.Axis) {
	shares := make([]float64, 128)
	for i := range shares {
		shares[i] = float64(i) / float64(len(shares)-1)
	}
	drawCells(sheet, box, shares, chart.Extent{High: 1})
	chart.Panel{Sheet: sheet, Box: box, X: scale, TextSize: textSize}.Axes()
}

// viridis is a scale whose lightness rises evenly, so it can be read without seeing its hues.
func viridis(share float64) color.NRGBA {
	stops := [...][3]float64{
		{68, 1, 84}, {71, 45, 123}, {59, 82, 139}, {44, 114, 142}, {33, 145, 140}, {40, 174, 128}, {94, 201, 98}, {173, 220, 48}, {253, 231, 37},
	}
	place := share * float64(len(stops)-1)
	i := min(int(place), len(stops)-2)
	mix := func(c int) uint8 { return uint8(stops[i][c] + (place-float64(i))*(stops[i+1][c]-stops[i][c])) }
	return color.NRGBA{mix(0), mix(1), mix(2), 0xff}
}
