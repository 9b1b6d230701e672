package graph

import (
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
	if math.Abs(a.Value-a.Expected) < math.Abs(b.Value-b.Expected) {
		return -1
	}
	return 1
}

// markPeaks marks points, and gives the values of the greatest where there is room.
// A point beyond the axis is an arrow at its edge.
func markPeaks(panel chart.Panel, points []Point, place placer, unit string) {
	const mostLabels = 8
	slices.SortFunc(points, func(a, b Point) int { return byDeparture(b, a) })
	style := chart.Style{Size: panel.TextSize, Ink: vermilion, Bold: true}
	var labelled []float64
	for _, p := range points {
		at := panel.At(place(p.Time), p.Value)
		if beyond := p.Value - panel.Y.Clamp(p.Value); math.Abs(beyond) > (panel.Y.High-panel.Y.Low)/1000 {
			tip := chart.XY{X: at.X, Y: at.Y - math.Copysign(6, beyond)}
			panel.Polygon(vermilion, tip, chart.XY{X: at.X - 4, Y: at.Y}, chart.XY{X: at.X + 4, Y: at.Y})
		} else {
			panel.Dot(at, 3.6, color.White)
			panel.Dot(at, 2.8, vermilion)
		}
		label := chart.Label(p.Value, unit)
		width := panel.Measure(label, style)
		if len(labelled) == mostLabels || slices.ContainsFunc(labelled, func(x float64) bool { return math.Abs(x-at.X) < 2*width+8 }) {
			continue
		}
		labelled = append(labelled, at.X)
		if at.X += 7; at.X+width > panel.Right {
			at.X -= width + 14
		}
		panel.Text(chart.XY{X: at.X, Y: min(at.Y-4, panel.Bottom-8)}, label, style)
	}
}
