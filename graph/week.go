package graph

import (
	"fmt"
	"io"
	"slices"
	"time"

	"homeostat/graph/internal/chart"
	"homeostat/learn"
)

// The week has 2,016 slots of five minutes.
const (
	slotSeconds  = 300
	slotsPerWeek = chart.Week / slotSeconds
)

// Week draws the normal week, Monday to Sunday by the wall clock, with this week's values over it.
func Week(w io.Writer, format Format, s Series) error {
	sheet := newSheet(format, pageWidth, pageHeight)
	_, to := s.period()
	monday, limits := chart.Monday(to), s.limits()
	normal, points := s.normalWeek(), between(s.Points, monday, to)
	subtitle := "The normal week, " + s.learnedFrom()
	if len(points) > 0 {
		subtitle += ", and the week of " + monday.Format("2 January 2006") + to.Format(" (MST)")
	}
	heading(sheet, 0, s, subtitle)

	box := chart.Box{Left: margin, Top: 68, Right: pageWidth - margin, Bottom: pageHeight - 70}
	extent := weekExtent(normal, between(s.Points, to.AddDate(0, 0, -7), to), points, limits)
	panel := chart.NewPanel(sheet, box, chart.WeekAxis(6), chart.ValueAxis(extent, s.Unit, valueSteps(box)), textSize)
	if extent.Empty() {
		panel.Y.Ticks = nil
		panel.Notice("Nothing has been learned yet")
	}
	incidents := s.incidentsIn(monday, to)
	onWeek := func(t time.Time) float64 { return chart.OfWeek(t.In(s.zone())) }
	drawBands(panel, [][]Point{normal}, onWeek, limits)
	shadeIncidents(panel, incidents, onWeek)
	panel.Axes()
	panel.Days(29)
	drawLines(panel, [][]Point{normal}, runs(points, onWeek), onWeek)
	markPeaks(panel, append(peaks(points, incidents), offScale(panel, points)...), onWeek, s.Unit)
	sheet.Legend(chart.XY{X: panel.Left, Y: pageHeight - 17}, textSize, bandKeys("This week"))
	return sheet.Write(w)
}

// normalWeek gives what is expected in the middle of each slot. A slot that the model knows nothing
// of is at the level Learning.
func (s Series) normalWeek() []Point {
	_, to := s.period()
	year, month, day := chart.Monday(to).Date()
	week := make([]Point, slotsPerWeek)
	for slot := range week {
		second := slot*slotSeconds + slotSeconds/2
		t := time.Date(year, month, day, 0, 0, second, 0, s.zone())
		if int(chart.OfWeek(t)) != second { // Daylight saving skips this time, this week.
			t = time.Date(year, month, day-7, 0, 0, second, 0, s.zone())
		}
		if week[slot].Time = t; s.Model == nil || s.Model.Samples() < learn.WarmUp {
			continue
		}
		if band := s.Model.Expect(t); band.Known {
			week[slot] = Point{Time: t, Expected: band.Expected, Below: band.Below, Above: band.Above, Level: learn.Normal}
		}
	}
	return week
}

func (s Series) learnedFrom() string {
	if s.Model == nil || s.Model.Samples() < learn.WarmUp {
		return "not yet learned"
	}
	switch hours := s.Model.Learned().Hours(); {
	case hours >= 14*24:
		return fmt.Sprintf("learned from %.0f weeks", hours/24/7)
	case hours >= 48:
		return fmt.Sprintf("learned from %.0f days", hours/24)
	case hours >= 2:
		return fmt.Sprintf("learned from %.0f hours", hours)
	}
	return fmt.Sprintf("learned from %d samples", s.Model.Samples())
}

// weekExtent holds the normal week and the bulk of recent values, and this week's others as far as
// they do not flatten those.
func weekExtent(normal, recent, thisWeek []Point, limits chart.Extent) chart.Extent {
	if len(recent) == 0 {
		return bandExtent(normal, limits)
	}
	values := make([]float64, len(recent))
	for i, p := range recent {
		values[i] = p.Value
	}
	slices.Sort(values)
	extent := withBand(bulk(values, 2), normal, limits)
	room := extent.Tripled()
	for _, p := range thisWeek {
		if room.Clamp(p.Value) == p.Value {
			extent.Add(p.Value)
		}
	}
	return extent
}

// offScale gives the farthest point of each stretch that lies beyond the axis.
func offScale(panel chart.Panel, points []Point) []Point {
	var found []Point
	start := 0
	for i := 0; i <= len(points); i++ {
		if i < len(points) && panel.Y.Clamp(points[i].Value) != points[i].Value {
			continue
		}
		if i > start {
			found = append(found, slices.MaxFunc(points[start:i], byDeparture))
		}
		start = i + 1
	}
	return found
}
