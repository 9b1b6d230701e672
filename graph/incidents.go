package graph

import (
	"cmp"
	"image/color"
	"math"
	"slices"
	"time"

	"homeostat/graph/internal/chart"
)

// incidentsIn gives the parts of the series' incidents that lie in a period.
func (s Series) incidentsIn(from, to time.Time) []Incident {
	var found []Incident
	for _, in := range s.Incidents {
		if in.To.Before(from) || in.From.After(to) {
			continue
		}
		if in.From.Before(from) {
			in.From = from
		}
		if in.To.After(to) {
			in.To = to
		}
		found = append(found, in)
	}
	return found
}

// shadeIncidents shades each incident widely enough to be seen.
func shadeIncidents(panel chart.Panel, incidents []Incident, place placer) {
	const narrowest = 4
	for _, in := range incidents {
		a, b := panel.At(place(in.From), 0).X, panel.At(place(in.To), 0).X
		left, right := min(a, b), max(a, b)
		extra := max(0, narrowest-(right-left)) / 2
		panel.Rect(chart.Box{Left: left - extra, Top: panel.Top, Right: right + extra, Bottom: panel.Bottom}, shade)
	}
}

// peaks gives the point of each incident that lay farthest from what was expected.
func peaks(points []Point, incidents []Incident) []Point {
	var found []Point
	for _, in := range incidents {
		if within := between(points, in.From, in.To); len(within) > 0 {
			found = append(found, slices.MaxFunc(within, byDeparture))
		}
	}
	return found
}

func byDeparture(a, b Point) int {
	return cmp.Compare(math.Abs(a.Value-a.Expected), math.Abs(b.Value-b.Expected))
}

// markPeaks marks points, and gives the values of the greatest where there is room.
// A point beyond the axis is an arrow at its edge.
func markPeaks(panel chart.Panel, points []Point, place placer, unit string) {
	slices.SortFunc(points, func(a, b Point) int { return cmp.Or(byDeparture(b, a), a.Time.Compare(b.Time)) })
	points = slices.CompactFunc(points, func(a, b Point) bool { return a.Time.Equal(b.Time) })
	var taken []chart.Box
	for _, p := range points {
		at := panel.At(place(p.Time), p.Value)
		if beyond := p.Value - panel.Y.Clamp(p.Value); math.Abs(beyond) > (panel.Y.High-panel.Y.Low)/1000 {
			tip := chart.XY{X: at.X, Y: at.Y - math.Copysign(6, beyond)}
			panel.Polygon(vermilion, tip, chart.XY{X: at.X - 4, Y: at.Y}, chart.XY{X: at.X + 4, Y: at.Y})
		} else {
			panel.Dot(at, 3.6, color.White)
			panel.Dot(at, 2.8, vermilion)
		}
		taken = append(taken, chart.Box{Left: at.X - 4, Top: at.Y - 4, Right: at.X + 4, Bottom: at.Y + 4})
	}
	const mostLabels = 8
	for _, p := range points[:min(len(points), mostLabels)] {
		taken = labelPeak(panel, panel.At(place(p.Time), p.Value), chart.Label(p.Value, unit), taken)
	}
}

// labelPeak writes right or left of a mark, if either place is free, and adds that to those taken.
func labelPeak(panel chart.Panel, mark chart.XY, label string, taken []chart.Box) []chart.Box {
	style := chart.Style{Size: panel.TextSize, Ink: vermilion, Bold: true}
	width, y := panel.Measure(label, style), min(mark.Y-4, panel.Bottom-8)
	for _, x := range []float64{mark.X + 7, mark.X - 7 - width} {
		box := chart.Box{Left: x - 1.5, Top: y - style.Size/2, Right: x + width + 1.5, Bottom: y + style.Size/2}
		if box.Left >= panel.Left && box.Right <= panel.Right && !slices.ContainsFunc(taken, box.Overlaps) {
			panel.Rect(box, color.NRGBA{0xff, 0xff, 0xff, 0xc8})
			panel.Text(chart.XY{X: x, Y: y}, label, style)
			return append(taken, box)
		}
	}
	return taken
}
