package graph

import (
	"image/color"
	"io"
	"time"

	"homeostat/graph/internal/chart"
)

// History draws recent history against its band, with incidents marked. Several series are drawn
// one above another.
func History(w io.Writer, format Format, series ...Series) error {
	height := float64(pageHeight)
	if len(series) > 1 {
		height = 280
	}
	sheet := newSheet(format, pageWidth, height*float64(max(1, len(series))))
	for i, s := range series {
		historyPage(sheet, float64(i)*height, height, s)
	}
	return sheet.Write(w)
}

// The size of Small's picture in pixels. It is meant to be shown at four fifths of that.
const (
	smallWidth  = 800
	smallHeight = 350
)

// Small is History as a PNG for a mail. Its memory does not grow with the number of points.
func Small(w io.Writer, s Series) error {
	const scale = 1.25
	sheet := chart.NewPNG(smallWidth/scale, smallHeight/scale, scale)
	historyPage(sheet, 0, sheet.Height, s)
	return sheet.Write(w)
}

func historyPage(sheet *chart.Sheet, top, height float64, s Series) {
	heading(sheet, top, s, during(s.period()))
	bottom := top + height
	panel := historyPanel(sheet, chart.Box{Left: margin, Top: top + 68, Right: sheet.Width - margin, Bottom: bottom - 52}, textSize, s)
	keys := bandKeys("Measured")
	if s.Limit != nil {
		keys = append(keys, chart.Key{Label: "Limit", Ink: vermilion, Line: true})
	}
	if !s.RunsOut.IsZero() {
		keys = append(keys, chart.Key{Label: "Forecast", Ink: forecastInk, Line: true})
	}
	sheet.Legend(chart.XY{X: panel.Left, Y: bottom - 17}, textSize, keys)
}

var forecastInk = color.NRGBA{R: 0x7b, G: 0x3f, B: 0xa0, A: 0xff}

func historyPanel(sheet *chart.Sheet, box chart.Box, size float64, s Series) chart.Panel {
	from, to := s.period()
	points, limits := between(s.Points, from, to), s.limits()
	if len(points) == 0 {
		panel := chart.NewPanel(sheet, box, chart.Axis{}, chart.Axis{}, size)
		panel.Axes()
		panel.Notice("No samples in this period")
		return panel
	}
	extent := valueExtent(points)
	if s.Limit != nil {
		extent.Add(*s.Limit)
	}
	last, ahead := points[len(points)-1], time.Duration(0)
	if s.Limit != nil && s.RunsOut.After(last.Time) {
		ahead = min(s.RunsOut.Sub(last.Time), to.Sub(from))
	}
	panel := chart.NewPanel(sheet, box, chart.TimeAxis(from, to.Add(ahead), int((box.Right-box.Left)/(6.5*size))),
		chart.ValueAxis(withBand(extent, points, limits), s.Unit, valueSteps(box)), size)
	all, incidents := runs(points, chart.Seconds), s.incidentsIn(from, to)
	drawBands(panel, all, chart.Seconds, limits)
	shadeIncidents(panel, incidents, chart.Seconds)
	panel.Axes()
	for _, tick := range panel.X.Ticks {
		panel.Upright(tick.At)
	}
	if s.Limit != nil {
		panel.Line(vermilion, 1.2, panel.At(panel.X.Low, *s.Limit), panel.At(panel.X.High, *s.Limit))
	}
	if ahead > 0 {
		reached := last.Value + (*s.Limit-last.Value)*float64(ahead)/float64(s.RunsOut.Sub(last.Time))
		panel.Line(forecastInk, 1.6, panel.At(chart.Seconds(last.Time), last.Value), panel.At(chart.Seconds(last.Time.Add(ahead)), reached))
	}
	drawLines(panel, all, all, chart.Seconds)
	markPeaks(panel, peaks(points, incidents), chart.Seconds, s.Unit)
	return panel
}

func valueSteps(box chart.Box) int { return min(6, max(3, int(box.Bottom-box.Top)/36)) }
