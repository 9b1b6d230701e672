package graph

import (
	"math"
	"slices"
	"sort"
	"time"

	"homeostat/graph/internal/chart"
	"homeostat/learn"
)

// placer gives a time's place on a panel's x axis.
type placer func(time.Time) float64

// between gives the points from one time to another, both included.
func between(points []Point, from, to time.Time) []Point {
	points = points[sort.Search(len(points), func(i int) bool { return !points[i].Time.Before(from) }):]
	return points[:sort.Search(len(points), func(i int) bool { return points[i].Time.After(to) })]
}

// pace is the usual time between samples about point i, which is not the first. It is the slower
// of the two sides, since imported history and live samples may differ.
func pace(points []Point, i int) time.Duration {
	const side = 5
	median := func(from, to int) time.Duration {
		steps := make([]time.Duration, 0, side)
		for j := max(from, 1); j < min(to, len(points)); j++ {
			steps = append(steps, points[j].Time.Sub(points[j-1].Time))
		}
		if len(steps) == 0 {
			return 0
		}
		slices.Sort(steps)
		return steps[(len(steps)-1)/2]
	}
	return max(median(i-side, i), median(i+1, i+1+side))
}

// gapBefore reports whether samples are missing just before point i.
func gapBefore(points []Point, i int) bool {
	return i == 0 || points[i].Time.Sub(points[i-1].Time).Seconds() > 2.5*pace(points, i).Seconds()
}

// runs splits points where samples are missing, and where the axis jumps as the clocks change.
func runs(points []Point, place placer) [][]Point {
	var all [][]Point
	start := 0
	for i := 1; i <= len(points); i++ {
		if i == len(points) || gapBefore(points, i) || jumps(points[i-1].Time, points[i].Time, place) {
			all, start = append(all, points[start:i]), i
		}
	}
	return all
}

func jumps(from, to time.Time, place placer) bool {
	slip := place(to) - place(from) - to.Sub(from).Seconds()
	return slip < -1 || slip > 1
}

// band is the values within so many deviations of what was expected.
func (p Point) band(deviations int, limits chart.Extent) (low, high float64) {
	return limits.Clamp(p.Expected - float64(deviations)*p.Below), limits.Clamp(p.Expected + float64(deviations)*p.Above)
}

func valueExtent(points []Point) chart.Extent {
	extent := chart.NoExtent()
	for _, p := range points {
		extent.Add(p.Value)
	}
	return extent
}

func bandExtent(points []Point, limits chart.Extent) chart.Extent {
	extent := chart.NoExtent()
	for _, p := range points {
		if p.Level != learn.Learning {
			low, high := p.band(len(bandInks), limits)
			extent.Add(low)
			extent.Add(high)
		}
	}
	return extent
}

// drawBands draws the deviations, widest first.
func drawBands(panel chart.Panel, all [][]Point, place placer, limits chart.Extent) {
	for deviations := len(bandInks); deviations > 0; deviations-- {
		ribbon := chart.Ribbon{Panel: panel, Ink: bandInks[deviations-1]}
		eachJudged(all, ribbon.Break, func(p Point) {
			low, high := p.band(deviations, limits)
			ribbon.Add(place(p.Time), low, high)
		})
	}
}

func drawExpected(panel chart.Panel, all [][]Point, place placer) {
	trace := chart.Trace{Panel: panel, Ink: blue, Width: panel.TextSize / 11}
	eachJudged(all, trace.Break, func(p Point) { trace.Add(place(p.Time), p.Expected) })
}

// eachJudged visits the points that have a band, and calls end after each unbroken row of them.
func eachJudged(all [][]Point, end func(), visit func(Point)) {
	for _, run := range all {
		for _, p := range run {
			if p.Level == learn.Learning {
				end()
			} else {
				visit(p)
			}
		}
		end()
	}
}

// drawLines draws the values over what was expected. Values so crowded that they would hide it
// are drawn finer and paler, and under it.
func drawLines(panel chart.Panel, expected, values [][]Point, place placer) {
	trace := chart.Trace{Panel: panel, Ink: chart.Ink, Width: 1.1}
	count, crowded := crowding(panel, values, place)
	if crowded {
		trace.Width, trace.Ink = 0.5, paleInk
	}
	// Over months the expected line is a blot too, and the values matter more.
	onTop := crowded && panel.X.High-panel.X.Low <= 3*chart.Week
	if !onTop {
		drawExpected(panel, expected, place)
	}
	for _, run := range values {
		for _, p := range run {
			if trace.Add(place(p.Time), p.Value); count <= fewPoints {
				panel.Dot(panel.At(place(p.Time), p.Value), 2, chart.Ink)
			}
		}
		trace.Break()
	}
	if onTop {
		drawExpected(panel, expected, place)
	}
}

// fewPoints are so few that each gets a dot.
const fewPoints = 40

// crowding counts points, and reports whether their line would blot: it zigzags, and closely.
func crowding(panel chart.Panel, all [][]Point, place placer) (count int, crowded bool) {
	const longestStroke = 10 // A lone spike makes no crowd.
	var across, upAndDown float64
	for _, run := range all {
		last := panel.At(place(run[0].Time), run[0].Value)
		for _, p := range run {
			at := panel.At(place(p.Time), p.Value)
			across, upAndDown, last = across+at.X-last.X, upAndDown+min(longestStroke, math.Abs(at.Y-last.Y)), at
		}
		count += len(run)
	}
	return count, count > 5*fewPoints && upAndDown > 6*across
}

// bulk is the extent of sorted values, without so many hundredths at each end.
func bulk(sorted []float64, hundredths int) chart.Extent {
	extent := chart.NoExtent()
	if last := len(sorted) - 1; last >= 0 {
		extent.Add(sorted[last*hundredths/100])
		extent.Add(sorted[last-last*hundredths/100])
	}
	return extent
}

// withBand widens an extent to hold the expected values, and as much of their band as leaves
// the rest a third of the height.
func withBand(extent chart.Extent, points []Point, limits chart.Extent) chart.Extent {
	for _, p := range points {
		if p.Level != learn.Learning {
			extent.Add(p.Expected)
		}
	}
	if band := bandExtent(points, limits); !band.Empty() {
		room := extent.Tripled()
		extent.Add(room.Clamp(band.Low))
		extent.Add(room.Clamp(band.High))
	}
	return extent
}
